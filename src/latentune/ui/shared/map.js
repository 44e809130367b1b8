// A scatter plot of items, for the pointer and for the keyboard. A `place` is a dot's position among the points.
import { button, swatch } from "./dom.js";
import { isForBrowser } from "./focus.js";
import { onPointing } from "./tiles.js";

const MARGIN = 0.04;
const MOST_NAMES = 20;
const REACH = 24;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PAGES = { PageDown: 1, PageUp: -1 };

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

export class Scatter {
  #isLit = null;
  #look = { colours: [], names: [], isRinged: () => false };
  /** The dot that is pointed at, or -1. */
  marked = -1;
  /** Corners of a line to draw over the dots, in pixels. */
  outline = [];

  /** `points` run from 0 to 1. `onPoint(place, where, byKeyboard)` hears of each dot reached, and of -1 for none. */
  constructor(canvas, points, onPoint) {
    Object.assign(this, { canvas, points, onPoint });
    Object.assign(canvas, { tabIndex: 0, role: "application", ariaLabel: "Map of the items. Arrow keys move between them, Page Down visits each in turn, and Tab leaves it." });
    onPointing(canvas, (event) => this.#point(this.#under(event), false), () => this.#point(-1));
    canvas.addEventListener("focus", () => canvas.matches(":focus-visible") && this.#point(this.#nearest([0.5, 0.5]), true));
    canvas.addEventListener("blur", () => this.#point(-1));
    canvas.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  /** `colours` and `names` have one entry a dot. */
  paint(look) {
    Object.assign(this.#look, look);
    this.draw();
  }

  /** Dims every dot for which `isLit` fails, or with null none. */
  light(isLit) {
    this.#isLit = isLit;
    this.draw();
  }

  mark(place) {
    if (place === this.marked) return;
    this.marked = place;
    this.draw();
  }

  pixelsOf(place) {
    const width = this.canvas.clientWidth;
    return this.points[place].map((share) => (MARGIN + (1 - 2 * MARGIN) * share) * width);
  }

  draw() {
    const { canvas, points } = this;
    if (!canvas.clientWidth) return;
    const context = canvas.getContext("2d");
    const radius = (points.length > 500 ? 2.2 : 3.6) * Math.sqrt(canvas.clientWidth / 400);
    canvas.width = canvas.height = canvas.clientWidth * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    const dot = (place, size, ringed) => {
      const isDimmed = this.#isLit && !this.#isLit(place) && place !== this.marked;
      context.globalAlpha = isDimmed ? 0.08 : ringed ? 1 : 0.75;
      context.fillStyle = this.#look.colours[place] ?? "#5577b8";
      context.beginPath();
      context.arc(...this.pixelsOf(place), size, 0, 2 * Math.PI);
      context.fill();
      if (ringed) context.stroke();
    };
    points.forEach((_, place) => dot(place, radius, false));
    points.forEach((_, place) => this.#look.isRinged(place) && dot(place, 1.5 * radius, true));
    context.globalAlpha = 1;
    this.#writeNames(context);
    if (this.marked >= 0) dot(this.marked, 2.6 * radius, true);
    context.beginPath();
    for (const corner of this.outline) context.lineTo(...corner);
    context.closePath();
    context.setLineDash([5, 3]);
    context.stroke();
  }

  /** Each above its class's middle, unless another is in the way. */
  #writeNames(context) {
    const names = new Set(this.#look.names.filter(Boolean));
    if (names.size > MOST_NAMES) return;
    const room = this.canvas.clientWidth;
    const taken = [];
    context.save();
    Object.assign(context, { font: "600 12px system-ui", textAlign: "center", lineWidth: 4, lineJoin: "round", strokeStyle: "#fff", fillStyle: "#1d2330" });
    for (const name of names) {
      const own = this.#look.names.flatMap((each, place) => (each === name ? [this.pixelsOf(place)] : []));
      const text = name.length > 20 ? `…${name.slice(-19)}` : name;
      const half = context.measureText(text).width / 2 + 2;
      const x = Math.min(Math.max(median(own.map(([across]) => across)), half), room - half);
      const y = Math.max(median(own.map(([, down]) => down)) - 14, 12);
      if (taken.some(([u, v, other]) => Math.abs(u - x) < half + other && Math.abs(v - y) < 13)) continue;
      taken.push([x, y, half]);
      context.strokeText(text, x, y);
      context.fillText(text, x, y);
    }
    context.restore();
  }

  #point(place, byKeyboard) {
    const where = () => {
      const box = this.canvas.getBoundingClientRect();
      const [x, y] = this.pixelsOf(place);
      return [box.left + x, box.top + y];
    };
    this.mark(place);
    this.onPoint(place, where, byKeyboard);
  }

  /** The dot with the least `cost` of its offset from a point, or -1 if every cost is infinite. */
  #nearest([x, y], cost = Math.hypot) {
    const costs = this.points.map(([u, v]) => cost(u - x, v - y));
    const least = Math.min(...costs);
    return least < Infinity ? costs.indexOf(least) : -1;
  }

  #under({ offsetX, offsetY }) {
    const width = this.canvas.clientWidth;
    const shares = [offsetX, offsetY].map((pixels) => (pixels / width - MARGIN) / (1 - 2 * MARGIN));
    return this.#nearest(shares, (x, y) => (Math.hypot(x, y) * width < REACH ? Math.hypot(x, y) : Infinity));
  }

  #press(event) {
    if (isForBrowser(event)) return;
    const from = Math.max(this.marked, 0);
    if (event.key in PAGES) {
      this.#point((from + PAGES[event.key] + this.points.length) % this.points.length, true);
    } else if (event.key in ARROWS) {
      const [right, down] = ARROWS[event.key];
      const shortestStep = event.shiftKey ? 0.1 : 0;
      const next = this.#nearest(this.points[from], (x, y) => {
        const ahead = x * right + y * down;
        const aside = Math.abs(x * down - y * right);
        return ahead > shortestStep ? ahead + 2 * aside : Infinity;
      });
      this.#point(next < 0 ? from : next, true);
    } else return;
    event.preventDefault();
  }
}

/**
 * A button for each of `classes`, which are pairs of a name and a colour. Pointing at one calls `light` with its
 * place, and leaving calls it with the place of the one that a click holds, or -1.
 */
export function legendButtons(classes, light) {
  let held = -1;
  const buttons = classes.map(([name, colour], place) => {
    const hold = () => {
      held = held === place ? -1 : place;
      buttons.forEach((each, other) => (each.ariaPressed = other === held));
      light(held);
    };
    const made = button("", hold, swatch(colour), name);
    made.ariaPressed = false;
    made.onpointerenter = made.onfocus = () => light(held < 0 ? place : held);
    made.onpointerleave = made.onblur = () => light(held);
    return made;
  });
  return buttons;
}
