// Items, small and in full. An item has an `id`, and any of `label`, `guess`, `confidence`, `status`, the address of
// a `picture` and of a `sound`, a `text`, and `cells`, each of which has a `name` and a `value`.
import { badge, element, fill, percent } from "./dom.js";
import { asPlayer, playMark } from "./player.js";

const COARSEST_SMOOTHED = 16;
const GAP = 16;
const tip = document.body.appendChild(element("div", { id: "tip", role: "status", hidden: true }));
let tipFollows = null;

export function picture(address, description = "") {
  const image = element("img", { src: address, alt: description, draggable: false });
  image.onload = () => image.classList.toggle("coarse", image.naturalWidth <= COARSEST_SMOOTHED);
  return image;
}

export const cellRows = (cells) => cells.map(({ name, value }) => element("div", "pair", element("span", "", name), element("span", "", value)));

/** All that is known of an item. */
export function details(item) {
  return [
    item.picture && picture(item.picture),
    element("div", "", element("b", "", item.id)),
    item.label && element("div", "", `Label: ${item.label}`),
    item.guess && element("div", "", `Predicted: ${item.guess}`, item.confidence > 0 && ` (${percent(item.confidence)})`),
    item.status && element("div", "", badge(item.status)),
    item.text && element("p", "words", item.text),
    ...cellRows(item.cells ?? []),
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
