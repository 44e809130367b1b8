// How a guess of a number is shown. It is never a button: a guess that was saved would count as a measurement.
import { element } from "../../shared/dom.js";

export const guessOf = null;
export const answerOf = () => "";

export const chipOf = (label, remark) => element("span", "guess value", element("span", "name", label), remark && element("small", "", remark));
export const remarkOn = ({ interval }) => interval;
export const asText = (label) => label;

export function answersFor(loop, { guess, interval }) {
  const estimate = guess && element("p", "estimate", "Our guess: ", element("b", "", guess), element("small", "", ` 90% interval ${interval}`));
  return [estimate, element("p", guess ? "description" : "prompt", "Type the measurement, and press Enter.")];
}

export const toolsFor = () => ({});
export const shortcutsFor = () => ({});
