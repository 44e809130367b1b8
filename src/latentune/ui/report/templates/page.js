// Brings each part of the report to life.
import { element, fill, percent, withCode } from "../../shared/dom.js";
import { oneTabStop } from "../../shared/focus.js";
import { sharesTable } from "../../shared/shares.js";
import { face, withTip } from "../../shared/tiles.js";
import { startAxis } from "./axes.js";
import { startChecks } from "./checks.js";
import { copy } from "./clipboard.js";
import { contents, itemOf, modelOf } from "./contents.js";
import { startMaps } from "./maps.js";
import { startTimeline } from "./timeline.js";

function captionOf({ guess, confidence, interval }) {
  return interval ? [element("div", "", `≈ ${guess}`), interval] : confidence > 0 && percent(confidence);
}

for (const node of document.querySelectorAll(".message")) fill(node, withCode(node.textContent));
for (const tile of document.querySelectorAll(".tile")) {
  const item = itemOf(tile.dataset.item, modelOf(tile));
  const caption = tile.dataset.caption ?? captionOf(item);
  fill(withTip(tile, item), face(item), caption && element("div", "caption", caption));
  tile.classList.toggle("text", !item.picture);
  tile.classList.toggle("wrong", item.isMissed && !("caption" in tile.dataset));
}
for (const run of document.querySelectorAll(".class, #novel .tiles, .disputed, .factor .real, .course .tiles")) oneTabStop(run, ".tile");

for (const node of document.querySelectorAll(".shares")) {
  const { rows, headings, unit } = contents.shares[modelOf(node)];
  const [, mean, low, high] = rows[0];
  // As many digits as its interval bears out.
  const digits = Math.min(Math.max(2 + Math.ceil(Math.log10(Math.abs(mean) / (high - low || Infinity))), 3), 12);
  const inUnit = (value) => `${value.toLocaleString("en", { maximumSignificantDigits: digits })} ${unit}`.trim();
  fill(node, sharesTable(rows, headings, unit === undefined ? {} : { written: inUnit }));
}
for (const button of document.querySelectorAll(".copy-methods")) {
  const text = button.closest(".column").querySelector(".methods").textContent;
  button.onclick = () => (button.nextElementSibling.value = copy(text) ? "Copied" : "The browser refused to copy");
}
document.querySelectorAll(".axis").forEach(startAxis);
document.querySelectorAll(".timeline").forEach(startTimeline);
document.querySelectorAll(".checks").forEach(startChecks);
startMaps([...document.querySelectorAll(".map")]);

// Inside a notebook's frame, a link to a section would load the notebook itself.
for (const link of location.protocol === "about:" ? document.querySelectorAll("a[href^='#']") : []) {
  link.onclick = (event) => {
    event.preventDefault();
    const section = document.querySelector(link.getAttribute("href"));
    section.scrollIntoView();
    section.focus({ preventScroll: true });
  };
}
