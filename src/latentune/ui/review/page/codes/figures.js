// How good the guesses are, as an F1.
import { counted, element, percent, swatch } from "../../shared/dom.js";
import { asShares, figure } from "../chart.js";
import { colourOf } from "../classes/classes.js";

export const scaleFor = asShares;
export const writtenFor = () => undefined;

export const estimateOf = ({ accuracy, interval }) => figure(percent(accuracy), interval.map(percent));

export function besideEstimate({ macro_f1: macro, estimated_accuracy: whole }) {
  return [element("p", "note", `That is micro-F1, over all the codes together. Macro-F1 is ${percent(macro)}, and ${percent(whole)} of the guesses are wholly right.`)];
}

export function verdictOf({ micro_f1: micro, micro_f1_interval: interval, macro_f1: macro, right, checked, skipped }) {
  const whole = `${right} of ${counted(checked, "guess", "guesses")} wholly right, by the model as it is now.`;
  return [
    micro !== null && figure(percent(micro), interval.map(percent)),
    element("p", "note", micro !== null && `That is micro-F1. Macro-F1 is ${percent(macro)}. `, whole, skipped > 0 && ` The F1 leaves out the ${skipped} that you skipped.`),
  ];
}

export function detailsOf({ by_code: byCode }) {
  const row = ([name, { items, given, right, f1 }]) => element("tr", "", [[swatch(colourOf(name)), name], items, given, right, percent(f1)].map((cell) => element("td", "", cell)));
  const head = element("tr", "", ["Code", "You gave it", "We guessed it", "Both", "F1"].map((text) => element("th", { scope: "col" }, text)));
  const rows = Object.entries(byCode).sort(([, a], [, b]) => a.f1 - b.f1).map(row);
  return rows.length ? [element("p", "note", `The ${counted(rows.length, "code")} that came up, from the lowest F1:`), element("div", { className: "scrolling", tabIndex: 0 }, element("table", "", element("thead", "", head), element("tbody", "", rows)))] : [];
}
