// Many items, to select and label at once. They keep their places as they are labelled, so that none moves under her hand.
import { button, counted, element, fill, number, percent, swatch } from "../shared/dom.js";
import { toggle } from "../shared/player.js";
import { cellRows, face } from "../shared/tiles.js";
import { canChange, findAlike, label, say } from "./actions.js";
import { enlarge, fetchCards } from "./cards.js";
import { colourOf } from "./classes.js";
import { session } from "./session.js";

const PAGE = 60;
const CELLS = 4;

function contentsOf(card) {
  const name = card.label || card.guess;
  const note = card.status === "suspect" ? `or ${card.guess}?` : card.label ? "✓" : card.guess && percent(card.confidence);
  return [face(card), ...cellRows(card.cells ?? []), element("span", "guess", name ? [swatch(colourOf(name)), element("span", "name", name), element("small", "", note)] : "no label")];
}

export class Gallery {
  #items = [];
  #total = 0;
  #start = 0;
  #cards = new Map();
  #selected = new Set();
  #anchor = 0;
  /** Whether the keyboard has been among the items. Typing a class's name takes the focus away for a while. */
  #hasCursor = false;
  #fetched = "";
  #grid = element("div", { className: "grid", role: "listbox", ariaLabel: "Items", ariaMultiSelectable: true });
  #count = element("output", "");
  #buttons = {
    page: button("action", () => this.selectAll(), "Select page"),
    all: button("action", () => this.#select(this.#items), "Select all"),
    none: button("action", () => this.selectNone(), "None"),
    accept: button("action", () => this.accept(), "Accept guesses ", element("kbd", "", "Enter")),
    alike: button("action", () => findAlike(this.targets()), "More like these ", element("kbd", "", "=")),
    remove: button("action", () => this.assign(""), "Unlabel"),
  };
  #earlier = button("action", () => this.#turn(-PAGE), "Previous");
  #later = button("action", () => this.#turn(PAGE), "Next");
  #range = element("output", "");
  node = element("div", { className: "gallery", hidden: true }, element("div", "toolbar selecting", Object.values(this.#buttons), this.#count), this.#grid, element("div", "toolbar", this.#earlier, this.#later, this.#range));

  constructor() {
    this.#grid.onkeydown = (event) => this.#press(event);
    this.#grid.addEventListener("focusin", () => this.#mark());
  }

  get isEmpty() {
    return !this.#items.length;
  }

  /** `total` counts those that the server left off too. */
  show({ items, total = items.length }, selected = []) {
    this.#items = items;
    this.#total = total;
    this.#start = 0;
    this.#selected = new Set(selected);
    this.node.hidden = this.isEmpty;
    return this.#turn(0);
  }

  async refresh(state) {
    const stamp = `${state.revision} ${state.learned}`;
    if (stamp === this.#fetched || this.isEmpty) return;
    this.#fetched = stamp;
    const tiles = [...this.#grid.children];
    const cards = await fetchCards(this.#page, { cells: CELLS });
    if (stamp !== this.#fetched) return;
    cards.forEach((card, place) => {
      this.#cards.set(card.item, card);
      fill(tiles[place], contentsOf(card)).className = `tile ${card.status ?? ""} ${card.picture ? "" : "text"}`;
      tiles[place].title = card.id;
      tiles[place].ariaLabel = null;
    });
    this.#mark();
  }

  /** The selected items, or else the one with the keyboard's focus. */
  targets() {
    const focused = this.#page[this.#anchor];
    return this.#selected.size ? [...this.#selected] : this.#hasCursor && focused !== undefined ? [focused] : [];
  }

  assign(name) {
    this.#label([[name, this.targets()]]);
  }

  accept() {
    const cards = this.targets().map((item) => this.#cards.get(item));
    if (cards.includes(undefined)) return say("Guesses can be accepted only for items that you have seen.");
    // Among other items, a suspect one is not hers to lose by a sweep.
    const areAllSuspect = cards.every((card) => card.status === "suspect");
    const byGuess = Map.groupBy(cards.filter((card) => card.guess && (areAllSuspect || !card.label)), (card) => card.guess);
    if (byGuess.size) this.#label([...byGuess].map(([name, own]) => [name, own.map((card) => card.item)]));
  }

  enlarge() {
    if (!this.isEmpty) enlarge(this.#page[this.#anchor]);
  }

  play() {
    toggle(this.#cards.get(this.#page[this.#anchor])?.sound, this.#grid.children[this.#anchor]?.querySelector(".play"));
  }

  selectAll() {
    this.#select([...this.#selected, ...this.#page]);
  }

  selectNone() {
    this.#select([]);
  }

  focus() {
    if (this.#hasCursor) this.#grid.children[this.#anchor]?.focus({ preventScroll: true });
  }

  get #page() {
    return this.#items.slice(this.#start, this.#start + PAGE);
  }

  #label(labels) {
    if (!labels[0][1].length) return say("Select some items first.");
    if (!canChange()) return;
    label(labels);
    this.selectNone();
  }

  #select(items) {
    this.#selected = new Set(items);
    this.#mark();
  }

  #toggle(place, isRange) {
    const [first, last] = isRange ? [this.#anchor, place].sort((a, b) => a - b) : [place, place];
    if (isRange || !this.#selected.delete(this.#page[place])) this.#page.slice(first, last + 1).forEach((item) => this.#selected.add(item));
    this.#anchor = place;
    this.#mark();
  }

  #turn(step) {
    this.#start += step;
    this.#anchor = 0;
    this.#hasCursor = false;
    this.#fetched = "";
    const tile = (item, place) =>
      element("div", { className: "tile", role: "option", ariaLabel: `Item ${item}`, onclick: (event) => this.#toggle(place, event.shiftKey), ondblclick: () => enlarge(item) });
    fill(this.#grid, this.#page.map(tile)).classList.toggle("text", !session.state.hasImages);
    this.#earlier.disabled = this.#start === 0;
    this.#later.disabled = this.#start + PAGE >= this.#items.length;
    this.#earlier.hidden = this.#later.hidden = this.#buttons.all.hidden = this.#items.length <= PAGE;
    this.#buttons.all.textContent = `Select all ${number(this.#items.length)}`;
    this.#range.value = `${number(this.#start + 1)} to ${number(this.#start + this.#page.length)} of ${counted(this.#total, "item")}`;
    if (step) this.node.scrollIntoView();
    this.#mark();
    return this.refresh(session.state);
  }

  #mark() {
    const page = this.#page;
    [...this.#grid.children].forEach((tile, place) => {
      tile.ariaSelected = this.#selected.has(page[place]);
      tile.tabIndex = place === this.#anchor ? 0 : -1;
    });
    if (this.#grid.contains(document.activeElement)) this.#hasCursor = document.activeElement.matches(":focus-visible");
    for (const name of ["none", "accept", "alike", "remove"]) this.#buttons[name].disabled = !this.#selected.size;
    this.#count.value = this.#selected.size ? `${number(this.#selected.size)} selected: choose a class` : "Click to select, Shift-click for a run";
  }

  #press(event) {
    const tiles = [...this.#grid.children];
    const columns = tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop).length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (event.key === " " && event.shiftKey && session.state.hasSounds) this.play();
    else if (event.key === " ") this.#toggle(this.#anchor, false);
    else if (step && !event.altKey) {
      const place = tiles[this.#anchor + step] ? this.#anchor + step : this.#anchor;
      if (event.shiftKey) this.#toggle(place, true);
      this.#anchor = place;
      tiles[place].focus();
    } else return;
    event.preventDefault();
  }
}
