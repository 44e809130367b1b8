// The colours of statuses and of values. Those of classes come from Python.
import { element } from "./dom.js";

const RAMP = ["#440154", "#3b528b", "#21918c", "#5ec962", "#e8d21d"];
const NO_VALUE = "#c9ccd3";
/** So much of the values lies past each end of a ramp, so that an outlier does not leave the others one colour. */
const TAIL = 0.02;

/** For a canvas, which cannot use the style sheet's. */
export function colourOfStatus(status) {
  const probe = document.body.appendChild(element("span", status));
  const colour = getComputedStyle(probe).getPropertyValue("--fill");
  probe.remove();
  return colour;
}

function onRamp(share) {
  const at = Math.min(Math.max(share, 0), 0.999) * (RAMP.length - 1);
  const below = Math.floor(at);
  const channel = (colour, start) => parseInt(colour.slice(start, start + 2), 16);
  const mixed = [1, 3, 5].map((start) => channel(RAMP[below], start) * (below + 1 - at) + channel(RAMP[below + 1], start) * (at - below));
  return `rgb(${mixed.map(Math.round)})`;
}

/** The `colours` of `values`, of which some may be null, and the nodes of their `legend`. `ends` fix the ramp's. */
export function byValue(values, ends) {
  const sorted = values.filter(Number.isFinite).sort((a, b) => a - b);
  if (!sorted.length) return { colours: values.map(() => NO_VALUE), legend: [] };
  const beyond = Math.floor(TAIL * sorted.length);
  const trimmed = [sorted[beyond], sorted.at(-1 - beyond)];
  const [low, high] = ends ?? (trimmed[0] < trimmed[1] ? trimmed : [sorted[0], sorted.at(-1)]);
  const digits = 3 + Math.max(0, Math.floor(Math.log10(Math.abs(high) / (high - low || Infinity))) || 0);
  const written = (value) => value.toLocaleString("en", { maximumSignificantDigits: Math.min(digits, 15) });
  const ramp = element("span", "ramp");
  ramp.style.background = `linear-gradient(90deg, ${RAMP})`;
  return {
    colours: values.map((value) => (Number.isFinite(value) ? onRamp((value - low) / (high - low || 1)) : NO_VALUE)),
    legend: [`${sorted[0] < low ? "≤ " : ""}${written(low)}`, ramp, `${sorted.at(-1) > high ? "≥ " : ""}${written(high)}`],
  };
}
