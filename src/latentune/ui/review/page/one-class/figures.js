// How good the guesses are, as an accuracy.
import { counted, element, percent } from "../../shared/dom.js";
import { asShares, figure } from "../chart.js";

const SUREST_ESTIMATE = 0.999;

/** The scale of the chart of estimates, and how a cell of the shares is written, if not as a share. */
export const scaleFor = asShares;
export const writtenFor = () => undefined;

export const estimateOf = ({ accuracy, interval }) => figure(percent(Math.min(accuracy, SUREST_ESTIMATE)), interval.map(percent));

export const besideEstimate = () => [element("p", "note", "On unlabelled items of the classes that you have named.")];

/** Of a check, in brief and then what only its own view has room for. */
export function verdictOf({ right, checked, accuracy, interval, skipped }) {
  return [
    figure(percent(accuracy), interval.map(percent)),
    element("p", "note", `${right} of ${counted(checked, "guess", "guesses")} right, by the model as it is now.`, skipped > 0 && ` The interval allows for any answer to the ${skipped} that you skipped.`),
  ];
}

export const detailsOf = () => [];
