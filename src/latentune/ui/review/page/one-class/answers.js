// How a label and a guess are shown, and what choosing a class does.
import { button, element, percent, swatch } from "../../shared/dom.js";
import { classCalled, colourOf } from "../classes/classes.js";

const key = (name) => element("kbd", "", name);

/** The label that accepting a card among many gives. A target whose guesses cannot be accepted has null here. */
export const guessOf = (card) => card.guess;

/** The label that Enter gives the `card` of a loop, or with Shift its second best. */
export const answerOf = (loop, card, isSecond) => (isSecond ? card.runnerUp : card.guess);

/** A label or a guess on a tile, and what stands beside a guess there. */
export const chipOf = (name, remark) => element("span", "guess", swatch(colourOf(name)), element("span", "name", name), remark && element("small", "", remark));
export const remarkOn = ({ confidence }) => percent(confidence);

/** A label within a sentence. */
export const asText = (label) => label;

/** What stands under the item that is to be labelled. */
export function answersFor(loop, { guess, confidence, runnerUp, codings }) {
  if (!guess) return [element("p", "prompt", "What is this? Type a class's name, or choose one.")];
  const first = button("action accept", () => loop.accept(false), codings && "Our guess: ", element("b", "", guess), confidence === undefined ? " " : ` · ${percent(confidence)} `, key("Enter"));
  const second = runnerUp && button("action", () => loop.accept(true), `or ${runnerUp} `, key("⇧ Enter"));
  const description = classCalled(guess)?.description;
  first.dataset.role = "accept";
  return [first, second, description && element("p", { className: "description", title: description }, description)];
}

/** The target's own buttons in a gallery, and its own keys for a loop or a gallery. */
export const toolsFor = () => ({});
export const shortcutsFor = () => ({});

/** For the picker: choosing a class, the word for that, and what the list shows beside a class. */
export const choose = (items, name) => items.assign(name);
export const verbFor = () => "chooses";
export const markOf = () => ({});
