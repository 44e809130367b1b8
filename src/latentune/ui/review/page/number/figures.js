// How good the guesses are, as an error.
import { counted, element, percent } from "../../shared/dom.js";
import { figure } from "../chart.js";
import { session } from "../session.js";

const rounded = (value, digits = 3) => value.toLocaleString("en", { maximumSignificantDigits: digits });
export const withUnit = (text, unit = session.state.figures.unit) => (!unit ? text : unit === "%" ? `${text}%` : `${text} ${unit}`);
const sized = (value) => withUnit(rounded(value));

export const scaleFor = (estimates) => ({ low: 0, high: Math.max(...estimates.map(({ interval }) => interval[1])) || 1, written: (value) => value.toLocaleString("en", { maximumSignificantDigits: 2, notation: "compact" }) });

/** With digits enough to tell a mean from the ends of its interval. */
export function writtenFor(rows) {
  const ratios = rows.map((cells) => cells.slice(-3)).filter(([, low, high]) => high > low).map(([mean, low, high]) => Math.abs(mean) / (high - low));
  const digits = Math.min(Math.ceil(Math.log10(Math.max(...ratios, 10))) + 2, 12);
  return (value) => withUnit(rounded(value, digits));
}

export const estimateOf = ({ accuracy, interval }) => figure(sized(accuracy), interval.map((end) => rounded(end)));

export function besideEstimate({ mae, r2, baseline_rmse: baseline }) {
  const against = r2 !== null && ` R² is ${r2.toFixed(2)}, and always guessing the mean gets an RMSE of ${sized(baseline)}.`;
  return [element("p", "note", `That is the RMSE. A guess is off by ${sized(mae)} on average.`, against)];
}

export function verdictOf(check) {
  const { rmse, rmse_interval: interval, coverage, checked, widened, skipped } = check;
  const held = `The 90% intervals held ${percent(coverage)} of ${counted(checked, "answer")}.`;
  return [
    estimateOf({ accuracy: rmse, interval }),
    ...besideEstimate(check),
    element("p", "note", held, widened > 1 && ` That is too few, so they are now ${widened.toFixed(1)} times as wide.`, skipped > 0 && ` The ${skipped} that you skipped are left out.`),
  ];
}

export const detailsOf = () => [];
