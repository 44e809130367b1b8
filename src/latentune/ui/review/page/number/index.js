// All that the rest of the page knows of labels that are measurements.
import { byValue } from "../../shared/colours.js";
import { withUnit } from "./figures.js";

export * from "./answers.js";
export * as figures from "./figures.js";
export * as picker from "./picker.js";
export { WORDS } from "./words.js";

export const colourOf = null;
export const currentName = (name) => name;
export const TARGET_VIEWS = {};

export function dotsOf({ values }) {
  const { colours, legend } = byValue(values);
  const inUnit = legend.map((each) => (typeof each === "string" ? withUnit(each) : each));
  return { colours, names: [], key: inUnit.filter((each) => typeof each === "string"), legend: () => inUnit };
}
