// A page of tiles to select from, by the pointer or the keyboard. They keep their places, so none moves under her hand.
import { element, fill } from "../shared/dom.js";
import { session } from "./session.js";

export class Grid {
  /** The items of the page. */
  items = [];
  selected = new Set();
  /** Of those selected, the ones that she picked one by one, and so meant. The rest came with a sweep. */
  picked = new Set();
  #anchor = 0;
  /** Whether the keyboard has been among the items. Typing a label takes the focus away for a while. */
  #hasCursor = false;
  #listeners;
  node = element("div", { className: "grid", role: "listbox", ariaLabel: "Items", ariaMultiSelectable: true });

  /** The `listeners` are `onSelection()`, `onOpen(item)` and `onPlay()`. */
  constructor(listeners) {
    this.#listeners = listeners;
    this.node.onkeydown = (event) => this.#press(event);
    this.node.addEventListener("focusin", () => this.#mark());
  }

  /** The item that was last clicked or moved to. */
  get current() {
    return this.items[this.#anchor];
  }

  /** The selected items, or else the one with the keyboard's focus. */
  get targets() {
    return this.selected.size ? [...this.selected] : this.#hasCursor && this.current !== undefined ? [this.current] : [];
  }

  /** Of the `targets`, those that she has named one by one. */
  get meant() {
    return this.selected.size ? [...this.picked] : this.targets;
  }

  tileOf(item) {
    return this.node.children[this.items.indexOf(item)];
  }

  /** As empty tiles. */
  show(items) {
    const hadFocus = this.node.contains(document.activeElement);
    this.items = items;
    this.#anchor = 0;
    this.#hasCursor = false;
    const tile = (item, place) =>
      element("div", { className: "tile", role: "option", ariaLabel: `Item ${item}`, onclick: (event) => this.#toggle(place, event.shiftKey), ondblclick: () => this.#listeners.onOpen(item) });
    fill(this.node, items.map(tile)).classList.toggle("text", !session.about.hasImages);
    if (hadFocus) this.node.closest("main").focus({ preventScroll: true });
    this.#mark();
  }

  select(items, picked = []) {
    this.selected = new Set(items);
    this.picked = new Set(picked);
    this.#mark();
  }

  focus() {
    if (this.#hasCursor) this.node.children[this.#anchor]?.focus({ preventScroll: true });
  }

  #toggle(place, isRange) {
    const item = this.items[place];
    const [first, last] = [this.#anchor, place].sort((a, b) => a - b);
    if (isRange) this.items.slice(first, last + 1).forEach((each) => this.selected.add(each));
    else for (const set of [this.picked, this.selected]) set[this.selected.has(item) ? "delete" : "add"](item);
    this.#anchor = place;
    this.#mark();
  }

  #mark() {
    [...this.node.children].forEach((tile, place) => {
      tile.ariaSelected = this.selected.has(this.items[place]);
      tile.tabIndex = place === this.#anchor ? 0 : -1;
    });
    if (this.node.contains(document.activeElement)) this.#hasCursor = document.activeElement.matches(":focus-visible");
    this.#listeners.onSelection();
  }

  #press(event) {
    const tiles = [...this.node.children];
    const columns = tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop).length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (event.key === " " && event.shiftKey && session.about.hasSounds) this.#listeners.onPlay();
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
