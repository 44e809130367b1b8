// All that the rest of the page knows of labels that name one class. Each target's folder offers the same.
export { colourOf, currentName } from "../classes/classes.js";
export { dotsOf } from "../classes/dots.js";
export * as picker from "../classes/picker.js";
export { TARGET_VIEWS } from "../classes/views.js";
export * from "./answers.js";
export * as figures from "./figures.js";
export { WORDS } from "./words.js";
