// The random check. The guesses were fixed when the items were drawn, and are hidden so that they cannot sway her.
import { button, counted, element, fill, percent } from "../shared/dom.js";
import { canChange } from "./actions.js";
import { Loop } from "./loop.js";
import { change } from "./session.js";

const SIZES = [20, 50, 100];

export function verdictOf({ right, answered, interval, labels, drawn, open }) {
  const skipped = drawn - answered - open.length;
  return [
    element("p", "figure", element("b", "", percent(right / answered)), ` ${interval.map(percent).join(" to ")}`),
    element("p", "note", `${right} of ${counted(answered, "guess", "guesses")} right, made from ${counted(labels, "label")}.`, skipped > 0 && ` The ${skipped} that you skipped are left out, which may flatter it.`),
  ];
}

export function checkView() {
  const loop = new Loop(({ check }) => check?.open.map((item) => ({ item, reason: "drawn at random" })) ?? [], true);
  const status = element("div", "");
  let shown;

  function draw(count) {
    if (!canChange()) return;
    node.closest("main").focus();
    change("check", { count });
  }

  function refresh(state) {
    const { check, canPredict } = state;
    loop.refresh(state);
    if (shown === JSON.stringify([check, canPredict])) return;
    shown = JSON.stringify([check, canPredict]);
    if (check?.open.length) return fill(status, element("progress", { max: check.drawn, value: check.drawn - check.open.length, ariaLabel: "Answered" }), element("p", "note", `${check.open.length} of ${check.drawn} to go`));
    const starts = SIZES.map((count) => button("action", () => draw(count), `Draw ${count} items`));
    fill(status, check?.answered > 0 && verdictOf(check), canPredict ? element("div", "toolbar", starts) : element("p", "none", "Label items of two classes first."));
  }

  const explanation = "Suggested items are the hard ones, so they say little of the rest. Label a few drawn at random, with our guesses hidden, to measure the accuracy without bias.";
  const node = element("div", "check", element("h2", "", "Random check"), element("p", "explanation", explanation), status, loop.node);
  return { node, refresh, items: loop };
}
