// Shows the view that the address names, and keeps the page in step with the server.
//
// A view has a `node` and a `refresh(state)`. It may have `items`, the loop or gallery that keys and labels act on, and
// a control at which to `start`.
import { counted, fill, number } from "../shared/dom.js";
import { stop } from "../shared/player.js";
import { hideTip } from "../shared/tiles.js";
import { canChange, say } from "./actions.js";
import { mapView } from "./atlas.js";
import { checkView } from "./check.js";
import { findView } from "./find.js";
import { finishView } from "./finish.js";
import { listenToKeys } from "./keys.js";
import { LISTS } from "./lists.js";
import { Loop } from "./loop.js";
import { changesView, showBanner } from "./news.js";
import { showProgress } from "./progress.js";
import { change, session, watch } from "./session.js";
import { picker } from "./target/index.js";
import { TARGET_VIEWS } from "./target/views.js";

const main = document.querySelector("main");
const [saved, trouble, undoButton] = ["saved", "trouble", "undo"].map((id) => document.getElementById(id));
const loop = new Loop();
const labelView = () => ({ node: loop.node, refresh: (state) => loop.refresh(state), items: loop.enter() });
const VIEWS = { label: labelView, find: findView, map: mapView, check: checkView, finish: finishView, changes: changesView, ...LISTS, ...TARGET_VIEWS };
const TABS = { doubtful: "class", group: "novel", batch: "label", answers: "check" };
let view = null;

function open() {
  const [name, argument = ""] = (location.hash.slice(1) || "label").split("/").map(decodeURIComponent);
  const wasChoosing = main.contains(document.activeElement) && document.activeElement.matches("select");
  view = (Object.hasOwn(VIEWS, name) ? VIEWS[name] : labelView)(argument);
  fill(main, view.node).scrollTo(0, 0);
  ((wasChoosing && main.querySelector("select")) || view.start || main).focus({ preventScroll: true });
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${TABS[name] ?? name}` ? "page" : null;
  hideTip();
  stop();
  view.refresh(session.state);
}

function showSaving({ about, state, unsaved }) {
  const warning = session.trouble && `${session.trouble} ${unsaved.length ? `Not saved: your last ${counted(unsaved.length, "change")}. This page keeps trying.` : "Every label so far is saved."}`;
  if (trouble.textContent !== warning) trouble.textContent = warning;
  trouble.hidden = !warning;
  if (!state) return;
  saved.textContent = unsaved.length ? (warning ? "Not saved" : "Saving…") : `${counted(state.labels, "label")} saved to ${about.output}`;
  saved.className = unsaved.length ? "waiting" : "";
  undoButton.disabled = !state.canUndo && !unsaved.length;
}

function begin({ name }) {
  document.title = `${name} · latentune review`;
  document.querySelector("h1").textContent = name;
  showBanner();
  open();
}

function update() {
  const { state } = session;
  showSaving(session);
  if (!state) return;
  for (const count of document.querySelectorAll("nav small")) count.textContent = state.canPredict ? number(state.counts[count.parentNode.hash.slice(1)]) : "";
  picker.show();
  showProgress(state);
  if (view) view.refresh(state);
  else begin(session.about);
}

function backToItems() {
  main.focus({ preventScroll: true });
  view?.items?.focus?.();
}

async function undo() {
  if (undoButton.disabled || !canChange()) return;
  backToItems();
  const { touched } = await change("undo");
  say(touched.length ? `Undid the change to ${counted(touched.length, "item")}.` : "Undone.");
  await view.items?.undone?.(touched);
}

const help = () => document.getElementById("keys").showModal();

picker.start(() => view?.items, backToItems);
listenToKeys(() => view?.items, { undo, help, backToItems });
undoButton.onclick = undo;
document.getElementById("help").onclick = help;
// After a click Enter should accept a guess, and not press that button again.
addEventListener("click", (event) => event.detail && event.target.closest("button, a") === document.activeElement && backToItems());
addEventListener("hashchange", () => session.state && open());
session.addEventListener("change", update);
watch();
