// An item at full size, and enlarged.
import { button, element, fill } from "../shared/dom.js";
import { playButton } from "../shared/player.js";
import { picture, values } from "../shared/tiles.js";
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
