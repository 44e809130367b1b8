// All that the rest of the page knows of labels that are measurements.
import { byValue } from "../../shared/colours.js";

export * from "./answers.js";
export * as figures from "./figures.js";
export * as picker from "./picker.js";
export { WORDS } from "./words.js";

export const colourOf = null;
export const currentName = (name) => name;
export const TARGET_VIEWS = {};

export function dotsOf({ values }) {
  const { colours, legend } = byValue(values);
  return { colours, names: [], key: legend.filter((each) => typeof each === "string"), legend: () => legend };
}
