// The report's maps. Compared ones show the same items, so what is done to one is done to both.
import { element, fill } from "../../shared/dom.js";
import { legendButtons, Scatter } from "../../shared/map.js";
import { toggle } from "../../shared/player.js";
import { hideTip, showTip } from "../../shared/tiles.js";
import { contents, itemOf, modelOf } from "./contents.js";

const RAMP = ["#440154", "#3b528b", "#21918c", "#5ec962", "#e8d21d"];

function rampColour(share) {
  const at = Math.min(share, 0.999) * (RAMP.length - 1);
  const below = Math.floor(at);
  const channel = (colour, start) => parseInt(colour.slice(start, start + 2), 16);
  const mixed = [1, 3, 5].map((start) => channel(RAMP[below], start) * (below + 1 - at) + channel(RAMP[below + 1], start) * (at - below));
  return `rgb(${mixed.map(Math.round)})`;
}

function colourBy({ name, values, legend: classes }, scatter, legend) {
  scatter.light(null);
  if (classes) {
    const names = name === "status" ? [] : values.map((value) => classes[value][0]);
    scatter.paint({ colours: values.map((value) => classes[value][1]), names });
    fill(legend, legendButtons(classes, (lit) => scatter.light(lit < 0 ? null : (place) => values[place] === lit)));
    return;
  }
  const low = Math.min(...values);
  const high = Math.max(...values);
  const ramp = element("span", "ramp");
  ramp.style.background = `linear-gradient(90deg, ${RAMP})`;
  scatter.paint({ colours: values.map((value) => rampColour((value - low) / (high - low || 1))), names: [] });
  fill(legend, `${Number(low.toPrecision(3))}`, ramp, `${Number(high.toPrecision(3))}`);
}

export function startMaps(nodes) {
  const maps = nodes.map((node) => {
    const model = modelOf(node);
    const { items: numbers, points, colourings } = contents.maps[model];
    const items = numbers.map((number) => itemOf(number, model));
    const [canvas, select, legend] = ["canvas", "select", ".legend"].map((part) => node.querySelector(part));
    let pointed = -1;
    canvas.onclick = () => toggle(items[pointed]?.sound);
    canvas.addEventListener("keydown", (event) => event.key === "Enter" && canvas.onclick());
    const scatter = new Scatter(canvas, points, (place, where, byKeyboard) => {
      pointed = place;
      for (const each of maps) each.scatter.mark(place);
      if (place < 0) hideTip();
      else showTip(items[place], where, byKeyboard);
    });
    const hasGuesses = items.some((item) => item.guess && !item.label);
    scatter.paint({ isRinged: (place) => hasGuesses && items[place].label });

    function choose(name) {
      const place = colourings.findIndex((colouring) => colouring.name === name);
      if (place < 0) return;
      select.selectedIndex = place;
      colourBy(colourings[place], scatter, legend);
    }
    fill(select, colourings.map(({ name }) => new Option(name, name)));
    select.parentNode.hidden = colourings.length < 2;
    select.onchange = () => maps.forEach((each) => each.choose(select.value));
    choose(select.value);
    return { scatter, choose };
  });
}
