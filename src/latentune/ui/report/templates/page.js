// Brings each part of the report to life.
import { fill, percent } from "../../shared/dom.js";
import { face, withTip } from "../../shared/tiles.js";
import { startAxis } from "./axes.js";
import { startChecks } from "./checks.js";
import { itemOf, modelOf } from "./contents.js";
import { startMaps } from "./maps.js";

for (const tile of document.querySelectorAll(".tile")) {
  const item = itemOf(tile.dataset.item, modelOf(tile));
  fill(withTip(tile, item), face(item), item.confidence > 0 && percent(item.confidence));
  tile.classList.toggle("text", !item.picture);
  tile.classList.toggle("wrong", Boolean(item.label && item.guess && item.label !== item.guess));
}
document.querySelectorAll(".axis").forEach(startAxis);
document.querySelectorAll(".checks").forEach(startChecks);
startMaps([...document.querySelectorAll(".map")]);

// Inside a notebook's frame, a link to a section would load the notebook itself.
for (const link of location.protocol === "about:" ? document.querySelectorAll("a[href^='#']") : []) {
  link.onclick = (event) => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  };
}
