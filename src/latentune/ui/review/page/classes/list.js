// The list of classes. However long it is, Tab passes it in one step, and the arrow keys move within it.
import { breakable, button, element, fill, number, swatch } from "../../shared/dom.js";
import { go } from "../actions.js";
import { changeDetector } from "../redraw.js";
import { WORDS } from "../target/words.js";

const list = document.querySelector("#classes ul");
const hasChanged = changeDetector();

const buttons = () => [...list.querySelectorAll("button")];

function row({ name, key, colour, description, given, size, isNew, isOn, chance }, isHighlighted, pick) {
  const words = element("span", "", breakable(name));
  const chooser = button("choice", () => pick(name), isNew ? `New ${WORDS.one} “${name}”` : [element("kbd", key ? "" : "blank", key), swatch(colour), words, chance && element("i", "chance", chance)]);
  if (isOn !== undefined && !isNew) chooser.ariaPressed = isOn;
  const opener = !isNew && button("size", () => go("class", name), element("b", "", number(given)), size > given && element("span", "", ` / ${number(size)}`));
  if (opener) opener.title = opener.ariaLabel = `Open ${name}: ${number(given)} labelled, ${number(size)} with guesses`;
  return element("li", isHighlighted ? "highlighted" : "", chooser, opener, description && element("small", { title: description }, description));
}

function makeStop(wanted) {
  for (const each of buttons()) each.tabIndex = each === wanted ? 0 : -1;
}

export function showList(classes, highlighted, pick) {
  if (!hasChanged(classes, highlighted)) return;
  const focused = buttons().indexOf(document.activeElement);
  fill(list, classes.map((each, place) => row(each, place === highlighted, pick)));
  makeStop(buttons()[0]);
  if (focused >= 0) (buttons()[focused] ?? document.querySelector("main")).focus();
  list.querySelector(".highlighted")?.scrollIntoView({ block: "nearest" });
}

list.addEventListener("focusin", ({ target }) => makeStop(target));
list.onkeydown = (event) => {
  const { target } = event;
  const inRow = (other) => other?.querySelector(`.${target.className}`);
  const moves = {
    ArrowDown: inRow(target.parentNode.nextElementSibling),
    ArrowUp: inRow(target.parentNode.previousElementSibling),
    ArrowRight: target.parentNode.querySelector(".size"),
    ArrowLeft: target.previousElementSibling,
  };
  if (!(event.key in moves)) return;
  event.preventDefault();
  moves[event.key]?.focus();
};
