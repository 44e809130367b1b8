// How a label and a guess are shown.
import { button, element, percent, swatch } from "../../shared/dom.js";
import { classCalled, colourOf } from "./classes.js";

const key = (name) => element("kbd", "", name);

/** The label that accepting a card gives, or its second best. */
export const guessOf = (card, isSecond = false) => (isSecond ? card.runnerUp : card.guess);

/** A label or a guess on a tile. */
export const chipOf = (name, remark) => element("span", "guess", swatch(colourOf(name)), element("span", "name", name), remark && element("small", "", remark));

/** What stands under the item that is to be labelled. Its buttons call `accept(isSecond)`. */
export function answersFor({ guess, confidence, runnerUp }, accept) {
  if (!guess) return [element("p", "prompt", "What is this? Type a class's name, or choose one.")];
  const first = button("action accept", () => accept(false), element("b", "", guess), ` · ${percent(confidence)} `, key("Enter"));
  const second = runnerUp && button("action", () => accept(true), `or ${runnerUp} `, key("⇧ Enter"));
  const description = classCalled(guess)?.description;
  first.dataset.role = "accept";
  return [first, second, description && element("p", { className: "description", title: description }, description)];
}
