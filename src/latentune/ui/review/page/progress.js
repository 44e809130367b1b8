// When to stop: the slow half's progress, the counts by status, the estimate as labels grow, and the last check.
import { counted, element, fill, number, percent } from "../shared/dom.js";
import { verdictOf } from "./check.js";

const CHART = { width: 260, height: 110, left: 36, bottom: 18, top: 6 };
const SUREST_ESTIMATE = 0.999;
const panel = document.getElementById("progress");
let shown;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return fill(made, children);
}

function chart(estimates) {
  const { width, height, left, bottom, top } = CHART;
  const [first, last] = [estimates[0].labels, estimates.at(-1).labels];
  const floor = Math.min(0.9, Math.floor(10 * Math.min(...estimates.map(({ interval }) => interval[0]))) / 10);
  const x = (labels) => left + ((width - left - 2) * (labels - first)) / (last - first);
  const y = (share) => top + ((height - bottom - top) * (1 - share)) / (1 - floor);
  const line = (shareOf) => estimates.map((each) => `${x(each.labels)},${y(shareOf(each))}`);
  const band = [...line(({ interval }) => interval[0]), ...line(({ interval }) => interval[1]).reverse()];
  const described = `The estimate went from ${percent(estimates[0].accuracy)} at ${first} labels to ${percent(estimates.at(-1).accuracy)} at ${last}.`;
  return shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": described },
    shape("polygon", { points: band.join(" ") }),
    shape("polyline", { points: line(({ accuracy }) => accuracy).join(" ") }),
    ...[floor, 1].map((share) => shape("text", { x: left - 4, y: y(share) + 4, "text-anchor": "end" }, percent(share))),
    shape("text", { x: left, y: height - 2 }, number(first)),
    shape("text", { x: width, y: height - 2, "text-anchor": "end" }, counted(last, "label")));
}

function working(progress) {
  const bar = element("progress", { ariaLabel: "Learning" });
  const left = progress?.fraction > 0.02 && (progress.seconds * (1 - progress.fraction)) / progress.fraction;
  if (progress) bar.value = progress.fraction;
  return [
    bar,
    progress && element("p", "note", `${progress.task}: ${percent(progress.fraction)}`, left > 60 && `, about ${counted(Math.round(left / 60), "minute")} to go`),
  ];
}

function training({ progress, notices }) {
  return [
    element("h2", "", "Learning what the items look like"),
    ...working(progress),
    element("p", "", "You can start naming items now. Guesses follow."),
    ...notices.map((notice) => element("p", "note", notice)),
  ];
}

function statuses({ counts, skipped }) {
  const part = ([status, count]) => {
    const made = element("span", status);
    made.style.flexGrow = count;
    return made;
  };
  const line = (status, count, isLinked) => element("li", status, isLinked && count ? element("a", { href: `#${status}` }, status) : element("span", "", status), element("b", "", number(count)));
  const lines = Object.entries(counts).map(([status, count]) => line(status, count, !["given", "sure"].includes(status)));
  return [element("div", "shares", Object.entries(counts).filter(([, count]) => count).map(part)), element("ul", "counts", lines, skipped > 0 && line("skipped", skipped, true))];
}

function accuracy({ estimates, check, caveats }) {
  const latest = estimates.at(-1);
  return [
    element("h2", "", "Estimated accuracy"),
    latest && element("p", "figure", element("b", "", percent(Math.min(latest.accuracy, SUREST_ESTIMATE))), ` ${latest.interval.map(percent).join(" to ")}`),
    estimates.length > 1 && chart(estimates),
    latest && element("p", "note", "On unlabelled items of the classes that you have named. When it levels off, check it."),
    ...caveats.map((caveat) => element("p", "note", caveat)),
    element("h2", "", "Measured at random"),
    ...(check?.answered && !check.open.length ? verdictOf(check) : [element("p", "note", element("a", { href: "#check" }, check?.open.length ? "Go on with the check" : "Run a random check"))]),
  ];
}

export function showProgress(state) {
  if (state.version === shown) return;
  shown = state.version;
  const focused = panel.querySelector("a:focus")?.getAttribute("href");
  const known = state.canPredict ? [...statuses(state), element("div", "accuracy", accuracy(state))] : [element("p", "", "Guesses start once two classes have an example.")];
  const body = state.isReady ? [...(state.progress ? working(state.progress) : []), ...known] : training(state);
  fill(panel, element("p", "figure", element("b", "", number(state.labels)), ` of ${counted(state.items, "item")} labelled`), state.error && element("p", "failure", state.error), body);
  if (focused) panel.querySelector(`a[href="${focused}"]`)?.focus();
}
