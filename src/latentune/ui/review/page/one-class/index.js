// All that the rest of the page knows of labels that name one class. Another target offers the same, and its `views.js`.
export { answersFor, chipOf, guessOf } from "./answers.js";
export { colourOf, currentName } from "./classes.js";
export * as picker from "./picker.js";
