// What can be done to items, from any view.
import { counted } from "../shared/dom.js";
import { change, session } from "./session.js";

const TOAST_LASTS = 4000;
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

/** `labels` are pairs of a class's name and its items. An empty name takes their labels away. */
export async function label(labels) {
  await change("label", { labels });
  const what = counted(labels.flatMap(([, items]) => items).length, "item");
  if (labels.length > 1) say(`Labelled ${what}.`);
  else say(labels[0][0] ? `Labelled ${what} “${labels[0][0]}”.` : `Took the label from ${what}.`);
}

export const go = (view, name) => (location.hash = name === undefined ? view : `${view}/${encodeURIComponent(name)}`);

export const findAlike = (items) => items.length && go("alike", items.slice(0, MOST_EXAMPLES).join(" "));

addEventListener("unhandledrejection", (event) => {
  say(event.reason.message);
  event.preventDefault();
});
