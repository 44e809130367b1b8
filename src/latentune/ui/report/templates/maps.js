// The report's maps. Compared ones show the same items, so what is done to one is done to both.
import { byValue, colourOfStatus } from "../../shared/colours.js";
import { fill } from "../../shared/dom.js";
import { oneTabStop } from "../../shared/focus.js";
import { legendButtons, Scatter } from "../../shared/map.js";
import { toggle } from "../../shared/player.js";
import { hideTip, showTip } from "../../shared/tiles.js";
import { contents, itemOf, modelOf } from "./contents.js";

function colourBy({ values, legend: named, statuses, ends }, scatter, legend) {
  const classes = named ?? statuses?.map((status) => [status, colourOfStatus(status)]);
  scatter.light(null);
  if (classes) {
    scatter.paint({ colours: values.map((value) => classes[value][1]), names: named ? values.map((value) => classes[value][0]) : [] });
    fill(legend, legendButtons(classes, (lit) => scatter.light(lit < 0 ? null : (place) => values[place] === lit)));
    return;
  }
  const ramp = byValue(values, ends);
  scatter.paint({ colours: ramp.colours, names: [] });
  fill(legend, ramp.legend);
}

export function startMaps(nodes) {
  const maps = nodes.map((node) => {
    const model = modelOf(node);
    const { items: numbers, points, colourings } = contents.maps[model];
    const items = numbers.map((number) => itemOf(number, model));
    const [canvas, select, legend] = ["canvas", "select", ".legend"].map((part) => node.querySelector(part));
    let pointed = -1;
    oneTabStop(legend, "button");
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
    select.parentNode.hidden = !colourings.length;
    select.onchange = () => maps.forEach((each) => each.choose(select.value));
    choose(select.value);
    return { scatter, choose };
  });
}
