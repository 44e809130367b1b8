// What can be done to items, from any view.
import { counted } from "../shared/dom.js";
import { change, session } from "./session.js";

const TOAST_LASTS = 5000;
const MOST_EXAMPLES = 200;
const toast = document.getElementById("toast");
let toastTimer;

export function say(message) {
  toast.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), TOAST_LASTS);
}

/** More work would only pile up unsaved. */
export function canChange() {
  if (session.trouble) say("Nothing can be saved just now.");
  return !session.trouble;
}

/** Changes that share one are undone together. */
export const newTag = () => crypto.randomUUID();

/**
 * `labels` are pairs of a label and its items, and an empty label takes theirs away. The `options` are the items whose
 * label it may `replace`, a `tag`, whether these are `blind` answers to the check, and the `revision` of their names.
 * Resolves with the items that `kept` another label.
 */
export async function label(labels, options) {
  const { kept, checked } = await change("label", { labels, ...options });
  const done = labels.flatMap(([, items]) => items).length - kept.length - checked.length;
  const what = labels.length > 1 ? "the guess as label" : labels[0][0] ? `the label “${labels[0][0]}”` : "no label";
  const outcome = `${counted(done, "item")} now ${done === 1 ? "has" : "have"} ${what}.`;
  const remarks = [
    done > 0 && outcome,
    kept.length > 0 && `${counted(kept.length, "item")} had another label, and kept it.`,
    checked.length > 0 && `${counted(checked.length, "item")} of the check can be changed only under Check.`,
  ];
  say(remarks.filter(Boolean).join(" "));
  return kept;
}

export const addressFor = (view, argument) => `#${argument === undefined ? view : `${view}/${encodeURIComponent(argument)}`}`;

export const go = (view, argument) => (location.hash = addressFor(view, argument));

/** Of the view that finds the items of a `query`. */
export const findAddress = (query) => addressFor("find", new URLSearchParams(query).toString());

export const findAlike = (items) => items.length && go("alike", items.slice(0, MOST_EXAMPLES).join(" "));

addEventListener("unhandledrejection", (event) => {
  say(event.reason.message);
  event.preventDefault();
});
