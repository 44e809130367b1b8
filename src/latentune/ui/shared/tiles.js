// Items, small and in full. An item has an `id`, and any of `label`, `guess`, `confidence`, `status`, the address of
// a `picture` and of a `sound`, a `text`, its own `cells` and a sheet's `columns`. Each of those has a `name` and a
// `value`, and a cell says what is `usual`. A guess of a number has an `interval`, as text.
import { badge, element, fill, percent } from "./dom.js";
import { asPlayer, playMark } from "./player.js";

const COARSEST_SMOOTHED = 16;
const GAP = 16;
const COLUMNS_IN_BRIEF = 6;
const tip = document.body.appendChild(element("div", { id: "tip", role: "status", hidden: true }));
let tipFollows = null;

export function picture(address, description = "") {
  const image = element("img", { src: address, alt: description, draggable: false });
  image.onload = () => image.classList.toggle("coarse", image.naturalWidth <= COARSEST_SMOOTHED);
  return image;
}

export const cellRows = (cells) => cells.map(({ name, value }) => element("div", "pair", element("span", "", name), element("span", "", value)));

function scaleOf([value, low, high]) {
  const scale = element("span", "scale");
  for (const [name, share] of Object.entries({ value, low, high })) scale.style.setProperty(`--${name}`, `${100 * share}%`);
  return scale;
}

/** A row's `cells` beside what is usual, for the class `usualFor` or else for all the rows. */
export function values({ cells, usualFor }, isDrawn = true) {
  const heading = (colSpan, ...text) => element("th", { scope: "col", colSpan }, ...text);
  const row = ({ name, value, usual, scale }) =>
    element("tr", "", element("th", { scope: "row" }, name), element("td", "value", value), element("td", "", usual), isDrawn && element("td", "", scale && scaleOf(scale)));
  const meaning = cells.some(({ isRange }) => isRange) && element("small", "", `A range holds at least 95% of ${usualFor ? "its" : "all the"} rows`);
  const head = element("tr", "", heading(1, "Column"), heading(1, "This row"), heading(1 + isDrawn, usualFor ? `Usual for ${usualFor} ` : "Usual ", meaning));
  return element("table", "values", element("thead", "", head), element("tbody", "", cells.map(row)));
}

/** All that is known of an item. */
export function details(item) {
  return [
    item.picture && picture(item.picture),
    element("div", "", element("b", "", item.id)),
    item.label && element("div", "", `Label: ${item.label}`),
    item.guess && element("div", "", `Predicted: ${item.guess}`, item.interval && ` (${item.interval})`, item.confidence > 0 && ` (${percent(item.confidence)})`),
    item.status && element("div", "", badge(item.status)),
    item.text && element("p", "words", item.text),
    item.cells?.length > 0 && values(item, false),
    ...cellRows(item.columns?.slice(0, COLUMNS_IN_BRIEF) ?? []),
  ];
}

/** The least that tells an item from others. */
export function face(item) {
  if (item.sound) return element("span", "sound", picture(item.picture, item.id), playMark(item.sound));
  if (item.picture) return picture(item.picture, item.id);
  return item.text ? element("span", "words", item.text) : element("b", "", item.id);
}

/** Beside the point [x, y] that `place` gives. One that `follows` stays when the page scrolls, as focus does. */
export function showTip(item, place, follows = false) {
  const within = (at, size, room) => `${Math.max(0, at + GAP + size > room ? at - GAP - size : at + GAP)}px`;
  const move = () => {
    const [x, y] = place();
    tip.style.left = within(x, tip.offsetWidth, document.documentElement.clientWidth);
    tip.style.top = within(y, tip.offsetHeight, innerHeight);
  };
  fill(tip, details(item)).hidden = false;
  tipFollows = follows ? move : null;
  tip.querySelector("img")?.addEventListener("load", move);
  move();
}

export function hideTip() {
  tip.hidden = true;
  tipFollows = null;
}

/** A finger has no hover, so it counts from when it touches until it touches something else. */
export function onPointing(node, point, leave) {
  node.addEventListener("pointermove", point);
  node.addEventListener("pointerdown", point);
  node.addEventListener("pointerleave", (event) => event.pointerType === "touch" || leave());
}

/** Makes `node` show `item` to a pointer and to the keyboard's focus. */
export function withTip(node, item) {
  const corner = () => [node.getBoundingClientRect().right - GAP / 2, node.getBoundingClientRect().top];
  onPointing(node, (event) => showTip(item, () => [event.clientX, event.clientY]), hideTip);
  node.addEventListener("focus", () => showTip(item, corner, true));
  node.addEventListener("blur", hideTip);
  node.tabIndex = 0;
  if (item.sound) asPlayer(node, item);
  return node;
}

addEventListener("scroll", () => (tipFollows ?? hideTip)(), true);
addEventListener("pointerdown", hideTip, true);
addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
