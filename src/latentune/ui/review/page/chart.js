// The estimate as the labels grow, with its interval.
import { counted, element, fill, number, percent } from "../shared/dom.js";

const CHART = { width: 260, height: 110, left: 36, bottom: 18, top: 6 };

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return fill(made, children);
}

/** A figure with the `ends` of its interval, all as text. */
export const figure = (value, ends) => element("p", "figure", element("b", "", value), " ", element("span", "unbroken", `95% interval ${ends.join(" to ")}`));

/** The scale for estimates from 0 to 1. */
export const asShares = (estimates) => ({ low: Math.min(0.9, Math.floor(10 * Math.min(...estimates.map(({ interval }) => interval[0]))) / 10), high: 1, written: percent });

export function chart(estimates, { low, high, written }) {
  const { width, height, left, bottom, top } = CHART;
  const [first, last] = [estimates[0].labels, estimates.at(-1).labels];
  const x = (labels) => left + ((width - left - 2) * (labels - first)) / (last - first);
  const y = (share) => top + ((height - bottom - top) * (high - share)) / (high - low);
  const line = (shareOf) => estimates.map((each) => `${x(each.labels)},${y(shareOf(each))}`);
  const band = [...line(({ interval }) => interval[0]), ...line(({ interval }) => interval[1]).reverse()];
  const described = `The estimate went from ${written(estimates[0].accuracy)} at ${first} labels to ${written(estimates.at(-1).accuracy)} at ${last}.`;
  return shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": described },
    shape("polygon", { points: band.join(" ") }),
    shape("polyline", { points: line(({ accuracy }) => accuracy).join(" ") }),
    ...[low, high].map((share) => shape("text", { x: left - 4, y: y(share) + 4, "text-anchor": "end" }, written(share))),
    shape("text", { x: left, y: height - 2 }, number(first)),
    shape("text", { x: width, y: height - 2, "text-anchor": "end" }, counted(last, "label")));
}
