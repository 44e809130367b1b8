// An item at full size, and enlarged.
import { button, element, fill } from "../shared/dom.js";
import { playButton } from "../shared/player.js";
import { picture } from "../shared/tiles.js";
import { marksOf } from "./marks.js";
import { ask, session } from "./session.js";

const ALL_CELLS = 500;
const zoom = document.getElementById("zoom");

export const addressOf = (item, size) => `picture/${item}/${size}`;

/** `options` are the number of `cells`, whether to be `blind` to the guess, and whether to list `duplicates`. */
export async function fetchCards(items, options) {
  const cards = await ask("cards", { items, ...options });
  const { hasImages, hasSounds } = session.about;
  return cards.map((card) => ({ ...card, picture: hasImages && addressOf(card.item, "small"), sound: hasSounds && `sound/${card.item}` }));
}

function scaleOf([value, low, high]) {
  const scale = element("span", "scale");
  for (const [name, share] of Object.entries({ value, low, high })) scale.style.setProperty(`--${name}`, `${100 * share}%`);
  return scale;
}

function values({ cells, usualFor }) {
  const heading = (text, colSpan = 1) => element("th", { scope: "col", colSpan }, text);
  const row = ({ name, value, usual, scale }) =>
    element("tr", "", element("th", { scope: "row" }, name), element("td", "value", value), element("td", "", usual), element("td", "", scale && scaleOf(scale)));
  const head = element("tr", "", heading("Column"), heading("This row"), heading(usualFor ? `Usual for ${usualFor}` : "Usual", 2));
  return element("table", "values", element("thead", "", head), element("tbody", "", cells.map(row)));
}

export function inFull(card, size) {
  if (card.picture) return [picture(addressOf(card.item, size), card.id)];
  return [card.text && element("blockquote", "", card.text), card.cells.length > 0 && values(card)];
}

/** What her sheet says of a file. */
export function columnsOf({ columns }) {
  const pair = ({ name, value }) => element("div", "", element("dt", "", name), element("dd", "", value));
  return columns.length > 0 && element("dl", "columns", columns.map(pair));
}

export async function enlarge(item, blind = false) {
  const [card] = await fetchCards([item], { cells: ALL_CELLS, blind });
  const bar = element("div", "toolbar", element("h2", "", card.id), card.sound && playButton(card), button("action", () => zoom.close(), "Close"));
  fill(zoom, bar, marksOf(card), inFull(card, "full"), columnsOf(card)).showModal();
}

zoom.onclick = (event) => event.target.matches("dialog, img") && zoom.close();
zoom.onkeydown = (event) => event.key === "+" && zoom.close();
