// Pointing at a curve shows the frame at that time, and marks the time on every curve.
import { hideTip, onPointing, showTip } from "../../shared/tiles.js";
import { contents, itemOf, modelOf } from "./contents.js";

export function startTimeline(node) {
  const model = modelOf(node);
  const frames = contents.timelines[model];
  const mark = (path) => node.querySelectorAll(".cursor").forEach((cursor) => cursor.setAttribute("d", path));

  function point(event) {
    const chart = event.currentTarget;
    const { left, width } = chart.getBoundingClientRect();
    const at = ((event.clientX - left) / width) * chart.viewBox.baseVal.width;
    const [place, number] = frames.reduce((best, frame) => (Math.abs(frame[0] - at) < Math.abs(best[0] - at) ? frame : best));
    mark(`M${place} -6v112`);
    showTip(itemOf(number, model), () => [event.clientX, event.clientY]);
  }

  function leave() {
    mark("");
    hideTip();
  }

  for (const chart of node.querySelectorAll("svg")) onPointing(chart, point, leave);
}
