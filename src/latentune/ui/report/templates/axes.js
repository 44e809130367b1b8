// An axis's slider.
import { element, fill, percent } from "../../shared/dom.js";
import { oneTabStop } from "../../shared/focus.js";
import { face, picture, withTip } from "../../shared/tiles.js";
import { contents, itemOf, modelOf } from "./contents.js";

function movedColumn(column, stop) {
  const ends = element("small", "", ` ${column.values[0]} → ${column.values.at(-1)}`);
  const row = element("div", "moved", element("span", "", column.name, ends), element("b", "", column.values[stop]));
  if (column.shares.length) row.appendChild(element("span", "bar")).style.setProperty("--share", percent(column.shares[stop]));
  return row;
}

export function startAxis(card) {
  const model = modelOf(card);
  const axis = contents.axes[model][card.dataset.axis];
  const [slider, now, output] = ["input", ".now", "output"].map((part) => card.querySelector(part));
  const pictureOf = (number) => picture(contents.pictures[number]);
  const tile = (item) => withTip(element("span", item.picture ? "tile" : "tile text", face(item)), item);
  const shownAt = (stop) =>
    axis.pictures?.[stop].map(pictureOf) ??
    axis.items?.[stop].map((number) => tile(itemOf(number, model))) ??
    axis.columns.map((column) => movedColumn(column, stop));

  function update() {
    const stop = slider.valueAsNumber;
    fill(now, shownAt(stop));
    output.value = `at ${axis.stops[stop]}`;
    for (const strip of card.querySelectorAll(".strip")) {
      [...strip.children].forEach((image, place) => image.classList.toggle("current", place === stop));
    }
  }

  const decoded = axis.pictures?.map(([first]) => first);
  const real = axis.items?.map(([first]) => contents.items[first].picture);
  for (const numbers of [decoded, real].filter((each) => each?.[0] !== undefined)) {
    const images = numbers.map(pictureOf);
    images.forEach((image, stop) => (image.onclick = () => { slider.value = stop; update(); }));
    card.append(element("div", "strip", images));
  }
  now.classList.toggle("text", "columns" in axis);
  oneTabStop(now, ".tile");
  slider.oninput = update;
  update();
}
