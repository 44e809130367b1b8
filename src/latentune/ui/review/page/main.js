// Shows the view that the address names, and keeps the page in step with the server.
//
// A view has a `node`, a `refresh(state)`, and perhaps `items`: the loop or gallery that keys and classes act on.
import { counted, fill, number } from "../shared/dom.js";
import { hideTip } from "../shared/tiles.js";
import { canChange, go, say } from "./actions.js";
import { mapView } from "./atlas.js";
import { checkView } from "./check.js";
import { showClasses, startClasses } from "./classes.js";
import { finishView } from "./finish.js";
import { listenToKeys } from "./keys.js";
import { listView } from "./lists.js";
import { Loop } from "./loop.js";
import { showProgress } from "./progress.js";
import { change, session, unsavedLabels, watch } from "./session.js";

const LISTS = ["class", "doubtful", "unsure", "novel", "group", "suspect", "skipped", "batch", "alike"];
const TABS = { doubtful: "class", group: "novel", batch: "label" };
const main = document.querySelector("main");
const [saved, trouble, undoButton] = ["saved", "trouble", "undo"].map((id) => document.getElementById(id));
const loop = new Loop();
let view = null;

function viewOf(name, argument) {
  if (LISTS.includes(name)) return listView(name, argument);
  const make = { map: mapView, check: checkView, finish: finishView }[name];
  return make?.() ?? { node: loop.node, refresh: (state) => loop.refresh(state), items: loop };
}

function open() {
  const [name, argument = ""] = (location.hash.slice(1) || "label").split("/").map(decodeURIComponent);
  const wasChoosing = document.activeElement.matches("select");
  view = viewOf(name, argument);
  fill(main, view.node).scrollTo(0, 0);
  ((wasChoosing && main.querySelector("select")) || main).focus({ preventScroll: true });
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${TABS[name] ?? name}` ? "page" : null;
  hideTip();
  view.refresh(session.state);
}

function showSaving({ state, unsaved }) {
  const waiting = unsavedLabels().flatMap(([, items]) => items).length;
  const warning = session.trouble && `${session.trouble} ${waiting ? `Not saved: your last ${counted(waiting, "label")}. This page keeps trying.` : "Every label so far is saved."}`;
  if (trouble.textContent !== warning) trouble.textContent = warning;
  trouble.hidden = !warning;
  if (!state) return;
  saved.textContent = unsaved.length ? (warning ? "Not saved" : "Saving…") : `${counted(state.labels, "label")} saved to ${state.output}`;
  saved.className = unsaved.length ? "waiting" : "";
  undoButton.disabled = !state.canUndo && !unsaved.length;
}

function update() {
  const { state } = session;
  showSaving(session);
  if (!state) return;
  document.title = `${state.name} · latentune review`;
  document.querySelector("h1").textContent = state.name;
  for (const count of document.querySelectorAll("nav small")) count.textContent = state.canPredict ? number(state.counts[count.parentNode.hash.slice(1)]) : "";
  showClasses();
  showProgress(state);
  if (view) view.refresh(state);
  else open();
}

function backToItems() {
  main.focus({ preventScroll: true });
  view?.items?.focus?.();
}

function choose(name) {
  const isKnown = session.state.classes.some((each) => each.name === name);
  if (view.items?.targets().length) view.items.assign(name);
  else if (isKnown) go("class", name);
  else say("Select some items first.");
  if (!main.contains(document.activeElement)) backToItems();
}

async function undo() {
  if (undoButton.disabled || !canChange()) return;
  backToItems();
  const touched = await change("undo");
  say(touched.length ? `Undid the change to ${counted(touched.length, "item")}.` : "Undone.");
  await view.items?.undone?.(touched);
}

const help = () => document.getElementById("keys").showModal();

startClasses(choose, backToItems);
listenToKeys(() => view?.items, { choose, undo, help });
undoButton.onclick = undo;
document.getElementById("help").onclick = help;
// After a click Enter should accept a guess, and not press that button again.
addEventListener("click", (event) => event.detail && event.target.closest("button, nav a") && !document.querySelector("dialog[open]") && backToItems());
addEventListener("hashchange", () => session.state && open());
session.addEventListener("change", update);
watch();
