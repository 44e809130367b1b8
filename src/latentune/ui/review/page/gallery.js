// Many items, a page at a time, to select and label at once.
import { button, counted, element, fill, number } from "../shared/dom.js";
import { toggle } from "../shared/player.js";
import { cellRows, face } from "../shared/tiles.js";
import { canChange, code, findAlike, label, newTag, say } from "./actions.js";
import { enlarge, fetchCards } from "./cards.js";
import { Grid } from "./grid.js";
import { editNote, flag, marksOf } from "./marks.js";
import { Sight, TIME_TO_READ } from "./pace.js";
import { changeDetector, oneAtATime, refill } from "./redraw.js";
import { change, session } from "./session.js";
import { asText, chipOf, guessOf, remarkOn, toolsFor, WORDS } from "./target/index.js";

const PAGE = 60;
const CELLS = 4;
const COLUMNS = 2;

const key = (name) => element("kbd", "", name);

/** Pairs of a label and its items. */
const grouped = (cards, labelOf) => [...Map.groupBy(cards, labelOf)].map(([name, own]) => [name, own.map((card) => card.item)]);
const oldest = (cards) => cards.reduce((least, card) => Math.min(least, card.revision), session.state.revision);

function contentsOf(card) {
  const remark = { suspect: `or ${asText(card.guess)}?`, checked: "✓ check" }[card.status] ?? (card.label ? "✓" : card.guess && remarkOn(card));
  const chip = card.label || card.guess ? chipOf(card.label || card.guess, remark) : element("span", "guess", card.status === "drawn" ? "in the check" : "no label");
  const columns = card.columns.slice(0, COLUMNS).map(({ name, value }) => element("span", { className: "column", title: `${name}: ${value}` }, value));
  return [face(card), ...cellRows(card.cells ?? []), ...columns, marksOf(card), chip];
}

export class Gallery {
  #items = [];
  #start = 0;
  #cards = new Map();
  #isStale = changeDetector();
  #count = element("output", "");
  #question = element("div", { className: "toolbar question", role: "status" });
  #grid = new Grid({ onSelection: () => this.#showSelection(), onOpen: (item) => enlarge(item, this.blind), onPlay: () => this.play() });
  #guesses = new Sight(this.#grid.node, TIME_TO_READ);
  #sweeps = {
    page: button("action", () => this.selectAll(), "Select page"),
    all: button("action", () => this.#grid.select(this.#items, this.#grid.picked)),
  };
  #actions = {
    none: button("action", () => this.selectNone(), "Deselect"),
    accept: button("action", () => this.accept(), "Accept guesses ", key("Enter")),
    ...toolsFor(this),
    alike: button("action", () => findAlike(this.targets()), "More like these ", key("=")),
    flag: button("action", () => this.flag(), "Flag ", key("!")),
    note: button("action", () => this.note(), "Note ", key("#")),
    remove: button("action", () => this.assign(""), "Unlabel"),
  };
  #earlier = button("action", () => this.#turn(-PAGE), "Previous");
  #later = button("action", () => this.#turn(PAGE), "Next");
  #range = element("output", "");
  #bar = element("div", "selecting", element("div", "toolbar", Object.values(this.#sweeps), this.#actions.none, this.#count), element("div", "toolbar", Object.values(this.#actions).slice(1)), this.#question);
  node = element("div", { className: "gallery", hidden: true }, this.#bar, this.#grid.node, element("div", "toolbar", this.#earlier, this.#later, this.#range));

  /** A `blind` one shows no guesses, and its labels answer the check. */
  constructor(blind = false) {
    this.blind = blind;
    this.#actions.accept.hidden = blind || !guessOf;
    this.#actions.alike.hidden = blind;
  }

  get isEmpty() {
    return !this.#items.length;
  }

  show(items, selected = []) {
    this.#items = items;
    this.#start = 0;
    this.#cards.clear();
    this.node.hidden = this.isEmpty;
    this.#grid.select(selected);
    refill(this.#question);
    this.#turn(0);
  }

  refresh(state) {
    if (!this.isEmpty && this.#isStale(state.revision, state.learned)) this.#load();
  }

  targets() {
    return this.#grid.targets;
  }

  /** Gives a function that takes the label back, or nothing if none was given. To remove labels is to ask for it. */
  assign(name) {
    return this.#label([[name, this.targets()]], name ? this.#corrected() : this.targets());
  }

  /** Adds the codes of those `names`, or removes them, and leaves the others. An item with no label starts from its guess. */
  code(names, isAdded) {
    const items = this.targets();
    const open = items.map((item) => this.#cards.get(item)).filter((card) => card && !card.label && card.status !== "drawn");
    if (open.length && !this.#guesses.wasSeen) return void say("The guesses had only just changed, so nothing was done.");
    if (!canChange()) return;
    const options = { tag: newTag(), blind: this.blind, starts: grouped(open, (card) => card.guess ?? ""), revision: oldest(open) };
    for (const name of names) code(name, isAdded, items, options);
    return () => change("undo", { tag: options.tag });
  }

  accept() {
    if (!guessOf) return;
    const cards = this.targets().map((item) => this.#cards.get(item));
    if (cards.includes(undefined)) return say("Guesses can be accepted only for items that you have seen.");
    if (!this.#guesses.wasSeen) return say("The guesses had only just changed, so they were not accepted.");
    const labels = grouped(cards.filter(guessOf), guessOf);
    if (labels.length) this.#label(labels, this.#corrected(), oldest(cards));
  }

  enlarge() {
    if (!this.isEmpty) enlarge(this.#grid.current, this.blind);
  }

  play() {
    const item = this.#grid.current;
    toggle(this.#cards.get(item)?.sound, this.#grid.tileOf(item)?.querySelector(".play"));
  }

  flag() {
    flag(this.targets(), this.targets().every((item) => this.#cards.get(item)?.isFlagged));
  }

  note() {
    editNote(this.targets().length === 1 && this.#cards.get(this.targets()[0]));
  }

  selectAll() {
    this.#grid.select([...this.#grid.selected, ...this.#grid.items], this.#grid.picked);
  }

  selectNone() {
    this.#grid.select([]);
  }

  focus() {
    this.#grid.focus();
  }

  undone() {
    refill(this.#question);
  }

  /** The items that she picked one by one, and saw with a label. Any other label stays unless she asks. */
  #corrected() {
    return this.#grid.meant.filter((item) => this.#cards.get(item)?.label);
  }

  #label(labels, replace, revision = session.state.revision) {
    if (!labels[0][1].length) return void say("Select some items first.");
    if (!canChange()) return;
    const { selected, picked } = this.#grid;
    const options = { tag: newTag(), revision, blind: this.blind };
    let isTakenBack = false;
    refill(this.#question);
    label(labels, { ...options, replace }).then((kept) => kept.length && !isTakenBack && this.#askAbout(kept, labels, options));
    this.selectNone();
    return () => {
      isTakenBack = true;
      change("undo", { tag: options.tag });
      this.undone();
      this.#grid.select(selected, picked);
    };
  }

  /** The same tag makes one undo restore all. */
  #askAbout(kept, labels, options) {
    const replace = () => {
      if (canChange()) label(labels, { ...options, replace: kept });
      refill(this.#question);
    };
    const them = kept.length === 1 ? "it" : "them";
    fill(this.#question, `${counted(kept.length, "item")} had another label, and kept it.`, button("action", replace, `Replace ${them} too`), button("link", () => refill(this.#question), "Close"));
  }

  #load = oneAtATime(async () => {
    const cards = await fetchCards(this.#grid.items, { cells: CELLS, blind: this.blind });
    const hasChanged = (card) => this.targets().includes(card.item) && card.guess !== (this.#cards.get(card.item) ?? card).guess;
    if (cards.some(hasChanged)) this.#guesses.renew();
    for (const card of cards) {
      const tile = this.#grid.tileOf(card.item);
      if (!tile) continue;
      this.#cards.set(card.item, card);
      Object.assign(fill(tile, contentsOf(card)), { className: `tile ${card.status ?? ""} ${card.picture ? "" : "text"}`, title: card.id, ariaLabel: null });
    }
  });

  #turn(step) {
    const pressed = document.activeElement;
    this.#start += step;
    this.#grid.show(this.#items.slice(this.#start, this.#start + PAGE));
    this.#earlier.disabled = this.#start === 0;
    this.#later.disabled = this.#start + PAGE >= this.#items.length;
    this.#earlier.hidden = this.#later.hidden = this.#sweeps.all.hidden = this.#items.length <= PAGE;
    this.#sweeps.all.textContent = `Select all ${number(this.#items.length)}`;
    this.#range.value = `${number(this.#start + 1)} to ${number(this.#start + this.#grid.items.length)} of ${counted(this.#items.length, "item")}`;
    if (step) this.node.scrollIntoView();
    if (pressed.disabled) this.node.closest("main").focus({ preventScroll: true });
    if (!this.isEmpty) this.#load();
  }

  #showSelection() {
    const count = this.#grid.selected.size;
    // A button that is disabled under the focus would swallow every key.
    if (!count && Object.values(this.#actions).includes(document.activeElement)) this.node.closest("main").focus({ preventScroll: true });
    for (const each of Object.values(this.#actions)) each.disabled = !count;
    if (!this.targets().length) dispatchEvent(new Event("selectionemptied"));
    this.#count.value = count ? `${number(count)} selected: ${WORDS.choose}` : "Click to select, Shift-click for a run";
  }
}
