// How codes are shown, and what choosing one does. One item's are toggled, and many items get or lose one at a time.
import { breakable, button, element, percent, swatch } from "../../shared/dom.js";
import { classCalled, colourOf, matching, tidied } from "../classes/classes.js";
import { codesOn, labelOf, toggle } from "./draft.js";
import { namesIn, NONE } from "./words.js";

/** So many codes that are off are offered under the item, if they are at least so likely. */
const MOST_OFFERED = 3;
const LEAST_OFFERED = 0.05;
const remover = button("action", () => setRemoving(!isRemoving()), "Remove a code ", element("kbd", "", "-"));
remover.ariaPressed = false;

const key = (name) => element("kbd", "", name);
const isLoop = (items) => "card" in items;
const isRemoving = () => remover.ariaPressed === "true";
const chanceOf = ({ chances }, name) => chances && (chances[name] ? percent(chances[name]) : "<1%");

function setRemoving(isOn) {
  remover.ariaPressed = isOn;
  remover.firstChild.textContent = isOn ? "Now choose the code to remove " : "Remove a code ";
}

export const guessOf = (card) => card.guess;

export const answerOf = (loop, card, isSecond) => (isSecond ? "" : labelOf(loop, card));

export function chipOf(label, remark) {
  const codes = namesIn(label).map((name) => element("span", { className: "name", title: name }, swatch(colourOf(name)), breakable(name)));
  return element("span", "guess codes", codes.length ? codes : element("i", "name", "none applies"), remark && element("small", "", remark));
}

/** Beside a code, a bare figure would pass for that code's own probability. */
export const remarkOn = ({ confidence }) => `whole set ${percent(confidence)}`;

export const asText = (label) => (label === NONE ? "no code" : namesIn(label).join("; "));

export function answersFor(loop, card) {
  const [on, label, chances] = [codesOn(loop, card), labelOf(loop, card), card.chances ?? {}];
  const guessed = namesIn(card.guess);
  const others = Object.keys(chances).filter((name) => classCalled(name) && chances[name] >= LEAST_OFFERED && !guessed.includes(name));
  const likeliest = (names) => names.toSorted((a, b) => (chances[b] ?? 0) - (chances[a] ?? 0));
  function chip(name) {
    const own = classCalled(name);
    const made = button("action code", () => toggle(loop, [name]), swatch(colourOf(name)), element("b", "", name), own && card.chances && element("small", "", ` ${chanceOf(card, name)} `), own?.key && key(own.key));
    made.dataset.role = `code ${name}`;
    return Object.assign(made, { ariaPressed: on.has(name), title: own?.description ?? "" });
  }
  const names = [...new Set([...likeliest(guessed), ...likeliest(others).slice(0, MOST_OFFERED), ...on])];
  const prompt = element("p", "prompt", card.guess === NONE ? "Our guess is that no code applies. If any does, type it or choose it." : "Which codes apply? Type their names, or choose them.");
  const save = label && button("action accept", () => loop.accept(false), label === NONE ? "None applies " : `Save ${on.size === 1 ? "this code" : `these ${on.size} codes`} `, key("Enter"));
  if (save) save.dataset.role = "accept";
  return [element("div", "toolbar toggles", names.length ? names.map(chip) : prompt), save, label !== NONE && button("action", () => loop.assign(NONE), "None applies ", key("-"))];
}

export function toolsFor(gallery) {
  setRemoving(false);
  return { remover, noCode: button("action", () => gallery.assign(NONE), "None applies") };
}

export const shortcutsFor = (items) => ({ "-": () => (isLoop(items) ? items.assign(NONE) : items.targets().length && setRemoving(!isRemoving())) });

/** A code that is known stays whole, whatever it holds. */
const split = (text, separator) => (matching(text)[0].isNew ? text.split(separator).map(tidied).filter(Boolean) : [text]);

/** Several may be typed at once, as they are joined in a sheet. */
export function choose(items, typed) {
  const parts = split(typed, /[;|]/).flatMap((part) => split(part, ","));
  const names = parts.map((part) => matching(part)[0].name).filter((name) => name.toLowerCase() !== NONE);
  if (!names.length) return parts.length ? items.assign(NONE) : undefined;
  if (isLoop(items)) return toggle(items, names);
  const isAdded = !isRemoving();
  setRemoving(false);
  return items.code(names, isAdded);
}

export function verbFor(items, name) {
  if (!items?.targets().length) return "opens";
  return (isLoop(items) ? codesOn(items, items.card).has(name) : isRemoving()) ? "removes" : "adds";
}

export const markOf = (items, name) => (items?.card ? { isOn: codesOn(items, items.card).has(name), chance: chanceOf(items.card, name) } : {});

// A removal that was meant for one selection must not fall on another.
for (const type of ["hashchange", "selectionemptied"]) addEventListener(type, () => setRemoving(false));
