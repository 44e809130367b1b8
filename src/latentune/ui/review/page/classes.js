// The list of classes, their number keys, and the box that finds or makes one.
import { button, element, fill, number, swatch } from "../shared/dom.js";
import { go } from "./actions.js";
import { session, unsavedLabels } from "./session.js";

const DIGITS = [..."1234567890"];
const NO_COLOUR = "#b4b8c0";
const finder = document.getElementById("finder");
const hint = document.getElementById("finding");
const list = document.querySelector("#classes ul");
let choose, highlighted = 0, shown;

/** With those that are still on their way to the server. */
export function allClasses() {
  const known = session.state?.classes ?? [];
  const fresh = new Set(unsavedLabels().map(([name]) => name).filter((name) => name && !known.some((each) => each.name === name)));
  return [...known, ...[...fresh].map((name) => ({ name, colour: NO_COLOUR, given: 0, size: 0 }))];
}

export const colourOf = (name) => session.state.classes.find((each) => each.name === name)?.colour ?? NO_COLOUR;

/** Names by key. A class called 7 has the key 7, unless that is needed to type another, such as 72. */
export function numberKeys() {
  const names = allClasses().map(({ name }) => name);
  const startingWith = (digit) => names.filter((name) => name.startsWith(digit));
  const own = DIGITS.filter((digit) => names.includes(digit) && startingWith(digit).length === 1);
  const free = DIGITS.filter((digit) => !startingWith(digit).length);
  // By each one's own place, so that a new class never moves another's key.
  const worded = names.map((name, place) => [DIGITS[place], name]).filter(([key, name]) => free.includes(key) && !/^\d/.test(name));
  return new Map([...own.map((digit) => [digit, digit]), ...worded]);
}

/** Those with a key by their keys, and the rest by name. */
function inOrder(classes) {
  const keyed = [...numberKeys()].sort(([a], [b]) => DIGITS.indexOf(a) - DIGITS.indexOf(b)).map(([, name]) => name);
  const place = ({ name }) => (keyed.includes(name) ? keyed.indexOf(name) : keyed.length);
  return classes.toSorted((a, b) => place(a) - place(b) || a.name.localeCompare(b.name, undefined, { numeric: true }));
}

/** The best match first, and last the class that the text would make. */
function matches() {
  const typed = finder.value.trim().normalize();
  if (!typed) return inOrder(allClasses());
  const rank = ({ name }) => [name === typed, name.toLowerCase() === typed.toLowerCase(), name.toLowerCase().startsWith(typed.toLowerCase()), true].indexOf(true);
  const found = allClasses().filter(({ name }) => name.toLowerCase().includes(typed.toLowerCase())).sort((a, b) => rank(a) - rank(b));
  return found[0]?.name === typed ? found : [...found, { name: typed, isNew: true }];
}

function pick(name) {
  finder.value = "";
  choose(name);
  showClasses();
}

function row({ name, colour, given, size, isNew }, key, isHighlighted) {
  const chooser = button("choice", () => pick(name), isNew ? `New class “${name}”` : [element("kbd", key ? "" : "blank", key), swatch(colour), element("span", "", name)]);
  const opener = !isNew && button("size", () => go("class", name), element("b", "", number(given)), size > given && ` / ${number(size)}`);
  if (opener) opener.title = opener.ariaLabel = `Open ${name}: ${number(given)} labelled, ${number(size)} with guesses`;
  return element("li", isHighlighted ? "highlighted" : "", chooser, opener);
}

export function showClasses() {
  const found = matches();
  const isTyping = Boolean(finder.value.trim());
  const wanted = JSON.stringify([found, isTyping && highlighted]);
  if (wanted === shown) return;
  shown = wanted;
  const keyOf = new Map([...numberKeys()].map(([key, name]) => [name, key]));
  const focused = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  fill(list, found.map((each, place) => row(each, keyOf.get(each.name), isTyping && place === highlighted)));
  list.querySelectorAll("button")[focused]?.focus();
  list.querySelector(".highlighted")?.scrollIntoView({ block: "nearest" });
  if (isTyping) hint.textContent = `Enter ${found[highlighted]?.isNew ? "makes" : "chooses"} “${found[highlighted]?.name}”`;
  else hint.textContent = found.length ? "Your labels / with guesses. Press / before a name that starts with a digit." : "No classes yet. Type the first one's name.";
}

/** The key that is being pressed then lands in the box. */
export const startTyping = () => finder.focus();

/** `onChoice` hears the name of each class that is chosen, and `onLeave` that none was. */
export function startClasses(onChoice, onLeave) {
  choose = onChoice;
  finder.oninput = () => {
    highlighted = 0;
    showClasses();
  };
  finder.onkeydown = (event) => {
    const typed = finder.value.trim().normalize();
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (event.key === "Enter" && typed) pick(event.shiftKey ? typed : (matches()[highlighted]?.name ?? typed));
    else if (step && typed) highlighted = (highlighted + step + matches().length) % matches().length;
    else if (event.key === "Escape" || event.key === "Enter") {
      finder.value = "";
      onLeave();
    } else return;
    event.preventDefault();
    showClasses();
  };
}
