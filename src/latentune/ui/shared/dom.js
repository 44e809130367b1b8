// Building a page. Users' text is only ever appended as text, never parsed as HTML.

/** `properties` may be only a class name. Children that are false, null or undefined are left out. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), typeof properties === "string" ? { className: properties } : properties);
  return fill(made, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const button = (className, onclick, ...children) => element("button", { type: "button", className, onclick }, ...children);

export function swatch(colour) {
  const made = element("i", "swatch");
  made.style.background = colour;
  return made;
}

/** A name that may take several lines, and break between its parts. */
export const breakable = (text) => text.split(/(?<=[;_/])/).flatMap((part) => [part, element("wbr", "")]);

/** In a message for the terminal: a user's name in quotes, one of our words in backticks, or a flag. */
const SET_APART = /(?<![^\s(])('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[a-z][\w -]*`|--?[a-z][a-z-]*)/;

/** Such a message, with its commands and flags as code. */
export function withCode(message) {
  const isCode = (part, place) => place % 2 === 1 && !/^['"]/.test(part);
  return message.split(SET_APART).map((part, place) => (isCode(part, place) ? element("code", "unbroken", part.replaceAll("`", "")) : part));
}

export const badge = (status) => element("span", `status ${status}`, status);

/** Only certainty itself is written as 100%. */
export const percent = (share) => (share >= 0.995 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`);

export const number = (count) => count.toLocaleString("en");

export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
