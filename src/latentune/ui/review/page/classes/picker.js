// Choosing a class: by its key, by typing its name, or from the list.
import { go, say } from "../actions.js";
import { TIME_TO_SEE } from "../pace.js";
import { session } from "../session.js";
import { choose, markOf, verbFor } from "../target/answers.js";
import { WORDS } from "../target/words.js";
import { allClasses, classCalled, matching, tidied } from "./classes.js";
import { showList } from "./list.js";

/** In milliseconds. A letter so soon after a class's key was part of a name, such as 2nd. */
const TYPING_GAP = 400;
const finder = document.getElementById("finder");
const hint = document.getElementById("finding");
let itemsOf, leave, highlighted = 0;
/** The class whose key was typed, where a name starts with that key too. */
let keyed = null;
/** The last key that chose a class: the `key`, when it was pressed, and how to `takeBack` the label. */
let last = null;

const typed = () => tidied(finder.value);
const isCharacter = (key) => /^.$/u.test(key) || ["Dead", "Process"].includes(key);

// Any other key, such as Enter or Tab, ends a name, and so does a click.
addEventListener("keydown", ({ key }) => isCharacter(key) || ["Shift", "CapsLock", "Alt", "AltGraph"].includes(key) || (last = null), true);
addEventListener("click", () => (last = null), true);

export const isTyping = () => Boolean(typed());

function choices() {
  if (!isTyping()) return allClasses();
  const found = matching(typed());
  return keyed?.key === typed() && !classCalled(typed()) ? [keyed, ...found.filter(({ name }) => name !== keyed.name)] : found;
}

function hintFor(found) {
  if (!isTyping()) return found.length ? "Your labels / with guesses" : `No ${WORDS.tabs.class.toLowerCase()} yet. Type the first one's name.`;
  const { name, isNew } = found[highlighted] ?? found[0];
  return `Enter ${isNew ? "makes" : verbFor(itemsOf(), name)} “${name}”.${found.length > 1 ? " ↓ for the others." : ""} Esc cancels.`;
}

export function show() {
  const found = choices();
  showList(found.map((each) => ({ ...each, ...markOf(itemsOf(), each.name) })), isTyping() ? highlighted : -1, pick);
  if (hint.textContent !== hintFor(found)) hint.textContent = hintFor(found);
}

function clear() {
  finder.value = "";
  highlighted = 0;
  keyed = null;
  leave();
  show();
}

/** With nothing to label, a class is opened. Gives a function that takes the choice back. */
function pick(name) {
  const items = itemsOf();
  const hasTargets = Boolean(items?.targets().length);
  const takeBack = hasTargets ? choose(items, name) : undefined;
  if (hasTargets && !takeBack) return; // it was refused, so what she typed stays
  if (!hasTargets && classCalled(name)) go("class", name);
  else if (!hasTargets) say("Select some items first.");
  clear();
  return takeBack;
}

function continuesAName({ key, timeStamp }) {
  if (!last?.takeBack || (key === " " && session.about.hasSounds)) return false;
  if (!/\d/.test(key)) return timeStamp - last.at < TYPING_GAP;
  return timeStamp - last.at < TIME_TO_SEE && allClasses().some(({ name }) => /^\d/.test(name));
}

/** Whether a key that was pressed outside any box is for choosing a class. It may also be a shortcut. */
export function takes(event, isShortcut) {
  const { key } = event;
  if (!isCharacter(key)) return false;
  const owner = session.state.classes.find((each) => each.key === key);
  const startsAName = allClasses().some(({ name }) => name.startsWith(key) && name !== owner?.name);
  if (continuesAName(event)) {
    last.takeBack();
    finder.value = last.key;
  } else if (owner && !startsAName) {
    event.preventDefault();
    if (!event.repeat) last = { key, at: event.timeStamp, takeBack: pick(owner.name) };
    return true;
  } else if (key === " " || (isShortcut && !startsAName)) {
    return false;
  } else if (key === "/" && !startsAName) {
    event.preventDefault();
  } else {
    finder.value = "";
  }
  keyed = (!finder.value && owner) || null;
  last = null;
  finder.focus(); // the key that is being pressed then lands in the box
  finder.setSelectionRange(finder.value.length, finder.value.length);
  return true;
}

function press(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const count = choices().length;
  if (event.isComposing) return;
  if (event.key === "Enter" && isTyping()) event.repeat || pick(event.shiftKey ? typed() : (choices()[highlighted]?.name ?? typed()));
  else if (step && isTyping()) highlighted = (highlighted + step + count) % count;
  else if (event.key === "Escape" || event.key === "Enter") clear();
  else return;
  event.preventDefault();
  show();
}

/** `onItems()` gives the loop or gallery on show, if any, and `onLeave()` gives it the keyboard back. */
export function start(onItems, onLeave) {
  itemsOf = onItems;
  leave = onLeave;
  finder.closest("section").ariaLabel = WORDS.tabs.class;
  Object.assign(finder, { ariaLabel: `Find or make a ${WORDS.one}`, placeholder: `Type a ${WORDS.one}…`, onkeydown: press });
  finder.oninput = () => {
    highlighted = 0;
    show();
  };
}
