// The map, where a region is selected by drawing round it, or from the keyboard by growing it from a dot.
import { element, fill, number } from "../shared/dom.js";
import { oneTabStop } from "../shared/focus.js";
import { Scatter } from "../shared/map.js";
import { hideTip, showTip } from "../shared/tiles.js";
import { fetchCards } from "./cards.js";
import { Gallery } from "./gallery.js";
import { changeDetector, oneAtATime } from "./redraw.js";
import { ask, session } from "./session.js";
import { asText, dotsOf, WORDS } from "./target/index.js";

const SMALLEST_REGION = 10;
const SHORTEST_DRAG = 4;

function isInside([x, y], outline) {
  const crossings = outline.filter(([u, v], corner) => {
    const [s, t] = outline.at(corner - 1);
    return v > y !== t > y && x < u + ((s - u) * (y - v)) / (t - v);
  });
  return crossings.length % 2 === 1;
}

/** `onRegion` hears the places of the dots in each. */
function listenForRegions(scatter, onRegion) {
  const { canvas, points } = scatter;
  const places = [...points.keys()];
  let grown = { from: -1, size: 0 };

  function grow() {
    const from = scatter.marked;
    if (from < 0) return onRegion([]);
    grown = { from, size: from === grown.from ? 2 * grown.size : SMALLEST_REGION };
    const distances = points.map(([x, y]) => Math.hypot(x - points[from][0], y - points[from][1]));
    onRegion(places.toSorted((a, b) => distances[a] - distances[b]).slice(0, grown.size));
  }

  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    scatter.outline = [[event.offsetX, event.offsetY]];
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!scatter.outline.length) return;
    scatter.outline.push([event.offsetX, event.offsetY]);
    scatter.draw();
  });
  canvas.addEventListener("pointercancel", () => (scatter.outline = []));
  canvas.addEventListener("pointerup", () => {
    const { outline } = scatter;
    scatter.outline = [];
    if (outline.length < SHORTEST_DRAG) grow();
    else onRegion(places.filter((place) => isInside(scatter.pixelsOf(place), outline)));
  });
  canvas.addEventListener("keydown", (event) => {
    if (event.key !== " ") return;
    event.preventDefault();
    grow();
  });
}

export function mapView() {
  const gallery = new Gallery();
  const canvas = element("canvas", { hidden: true });
  const legend = oneTabStop(element("div", "legend"), "button");
  const note = element("p", "note");
  const [isStale, hasLegendChanged] = [changeDetector(), changeDetector()];
  let map, scatter, pointed, lightRegion = null;

  async function point(place, where, byKeyboard) {
    if (place < 0 || scatter.outline.length) return hideTip();
    if (pointed?.place !== place) pointed = { place, cards: fetchCards([map.items[place]], { cells: 4 }) };
    const [card] = await pointed.cards;
    if (scatter.marked === place) showTip({ ...card, label: asText(card.label), guess: asText(card.guess) }, where, byKeyboard);
  }

  function select(places) {
    const region = new Set(places);
    const items = places.map((place) => map.items[place]);
    lightRegion = region.size ? (place) => region.has(place) : null;
    scatter.light(lightRegion);
    gallery.show(items, items.filter((_, at) => !map.isGiven[places[at]]));
  }

  const load = oneAtATime(async () => {
    pointed = null;
    map = await ask("map");
    if (!scatter) listenForRegions((scatter = new Scatter(canvas, map.points, point)), select);
    canvas.hidden = false;
    note.textContent = `${map.items.length < session.about.items ? `A sample of ${number(map.items.length)} items. ` : ""}Ringed dots have your labels. ${WORDS.colours}`;
    const dots = dotsOf(map, () => map);
    scatter.paint({ colours: dots.colours, names: dots.names, isRinged: (place) => map.isGiven[place] });
    if (hasLegendChanged(dots.key)) fill(legend, dots.legend((isLit) => scatter.light(isLit ?? lightRegion)));
  });

  function refresh(state) {
    gallery.refresh(state);
    if (!state.isReady) note.textContent = "The map comes when the model is trained.";
    if (!state.isReady || !isStale(state.learned, state.renames)) return;
    if (!scatter) fill(note, "Laying out the map, once. ", element("progress", { ariaLabel: "Laying out" }));
    load();
  }

  const explanation = element("p", "explanation", "Similar items lie close together. Draw round some to select them, or click a dot, or press Space on it.");
  const node = element("div", "", element("h2", "", "Map"), explanation, element("div", "atlas", element("div", "", canvas, note, legend), gallery.node));
  return { node, refresh, items: gallery };
}
