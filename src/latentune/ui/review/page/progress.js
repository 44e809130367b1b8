// When to stop: the slow half's progress, the counts by status, the advice, and the accuracy.
import { button, counted, element, number, percent, withCode } from "../shared/dom.js";
import { addressFor, findAddress, go } from "./actions.js";
import { chart } from "./chart.js";
import { draw } from "./check.js";
import { changeDetector, refill } from "./redraw.js";
import { session } from "./session.js";
import { figures, WORDS } from "./target/index.js";

const ALWAYS_LISTED = ["given", "sure", "unsure", "estimated", "novel", "suspect"];
const NAMES = { drawn: "unanswered checks", noted: "with a note", new: "added last", missing: "labelled, and missing" };
/** The others lead to Find. */
const VIEWS = { unsure: "unsure", estimated: "estimated", novel: "novel", suspect: "suspect", skipped: "skipped", checked: "answers", drawn: "check", new: "changes", missing: "changes" };
const STEPS = { check: "Go to the check", novel: "See them", settle: "See them", suspect: "See them", finish: "Finish" };
const panel = document.getElementById("progress");
const hasChanged = changeDetector();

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
    element("h2", "", "Training the model"),
    ...working(progress),
    element("p", "", "You can start labelling now. Guesses follow."),
    ...notices.map((notice) => element("p", "note", withCode(notice))),
  ];
}

function bar(counts) {
  const part = ([status, count]) => {
    const made = element("span", status);
    made.style.flexGrow = count;
    return made;
  };
  return element("div", "shares", Object.entries(counts).filter(([, count]) => count).map(part));
}

function countsOf({ counts, marks, missing, canPredict }) {
  function line([status, count]) {
    const words = NAMES[status] ?? status;
    const href = status in VIEWS ? addressFor(VIEWS[status]) : findAddress({ status });
    return element("li", status, count ? element("a", { href }, words) : element("span", "", words), element("b", "", number(count)));
  }
  const all = Object.entries({ ...counts, ...marks, new: session.about.newItems, missing });
  const listed = all.filter(([status, count]) => (canPredict ? count || ALWAYS_LISTED.includes(status) : count && status !== "given"));
  return element("ul", "counts", listed.map(line));
}

function adviceOf({ title, why, step, draw: count, is_enough: isEnough }) {
  const action = count ? button("action", () => draw(count), `Check ${counted(count, "item")}`) : step in STEPS && button("action", () => go(step), STEPS[step]);
  return element("section", `advice ${isEnough ? "enough" : ""}`, element("h2", "", title), element("p", "", why), action);
}

function accuracy({ estimates, check, caveats, figures: others }) {
  const latest = estimates.at(-1);
  const notes = caveats.map((caveat) => element("p", "note", withCode(caveat)));
  if (check.result) return [element("h2", "", `Measured ${WORDS.quality}`), ...figures.verdictOf(check.result), ...notes];
  if (!latest) return notes;
  return [
    element("h2", "", `Estimated ${WORDS.quality}`),
    figures.estimateOf(latest),
    estimates.length > 1 && chart(estimates, figures.scaleFor(estimates)),
    ...figures.besideEstimate(others),
    ...notes,
  ];
}

export function showProgress(state) {
  if (!hasChanged(state.version)) return;
  const total = element("p", "figure", element("b", "", number(state.labels)), ` of ${counted(session.about.items, "item")} labelled`);
  const failure = state.error && element("p", "failure", withCode(state.error));
  const counts = [state.canPredict && bar(state.counts), countsOf(state)];
  const body = state.isReady ? [...(state.progress ? working(state.progress) : []), !failure && adviceOf(state.advice), element("div", "accuracy", accuracy(state))] : training(state);
  refill(panel, total, counts, failure, body);
}
