// The random check. She answers in the order of the draw, and no guess is shown that could sway her.
import { button, counted, element } from "../shared/dom.js";
import { canChange, go, say } from "./actions.js";
import { Loop } from "./loop.js";
import { changeDetector, refill } from "./redraw.js";
import { change, session } from "./session.js";
import { sharesPart } from "./shares.js";
import { figures, WORDS } from "./target/index.js";

const SIZES = [30, 50, 100];

export async function draw(count) {
  if (!canChange()) return;
  go("check");
  document.querySelector("main").focus();
  await change("draw", { count });
}

function underWay({ drawn, waiting }) {
  const stop = button("link", () => canChange() && change("stop-check"), "Stop here");
  return [element("progress", { max: drawn, value: drawn - waiting, ariaLabel: "Answered" }), element("p", "toolbar note", `${waiting} of ${drawn} to go`, stop)];
}

function ending() {
  const end = () => canChange() && change("end-check").then(() => say("The answers are ordinary labels now."));
  return element("section", "offer",
    element("h3", "", "Learn from the answers"),
    element("p", "explanation", "The model is not trained on the check, so that the check can go on measuring it as you add labels. If it learns from these answers, it needs a new check."),
    button("action", end, "Learn from them, and end this check"));
}

function between({ check, canPredict, advice, labels }) {
  const explanation = `Suggested items are the hard ones, so they say little of the rest. Label some that are drawn at random, with the guesses hidden. ${WORDS.check}`;
  const possible = (count) => Math.min(count, session.about.items - labels);
  const sizes = [...new Set([advice.draw, ...SIZES].map(possible))].filter(Boolean).sort((a, b) => a - b);
  const starts = sizes.map((count) => button(count === possible(advice.draw) ? "action accept" : "action", () => draw(count), check.drawn ? `Draw ${count} more` : `Draw ${counted(count, "item")}`));
  const answers = check.drawn > 0 && button("link", () => go("answers"), `See or correct the ${counted(check.drawn, "item")} checked`);
  return [
    element("p", "explanation", explanation),
    check.earlier && element("p", "note", check.earlier),
    ...(check.result ? [...figures.verdictOf(check.result), ...figures.detailsOf(check.result)] : []),
    canPredict ? element("div", "toolbar", starts, answers) : element("p", "toolbar none", "A check needs guesses, so label a few different items first.", answers),
  ];
}

export function checkView() {
  const loop = new Loop(({ check }) => check.next.map((item) => ({ item, reason: "drawn at random" })), { blind: true });
  const status = element("div", "");
  const shares = sharesPart();
  const end = ending();
  const hasChanged = changeDetector();

  function refresh(state) {
    const { check } = state;
    loop.refresh(state);
    shares.refresh(state);
    end.hidden = !check.drawn || check.waiting > 0;
    if (hasChanged(check, state.canPredict, state.advice.draw, state.labels)) refill(status, check.waiting ? underWay(check) : between(state));
  }

  return { node: element("div", "check", element("h2", "", "Random check"), status, loop.node, shares.node, end), refresh, items: loop };
}
