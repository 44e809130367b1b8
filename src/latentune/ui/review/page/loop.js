// One item at a time. The next ones are fetched ahead, so that a key press never waits for the server.
import { badge, button, counted, element, fill, percent, swatch } from "../shared/dom.js";
import { playMark, stop, toggle } from "../shared/player.js";
import { face } from "../shared/tiles.js";
import { canChange, findAlike, go, label } from "./actions.js";
import { addressOf, enlarge, fetchCards, inFull } from "./cards.js";
import { colourOf } from "./classes.js";
import { change, session } from "./session.js";

const AHEAD = 20;
const UP_NEXT = 8;
const FEWEST_AHEAD = 10;
/** In milliseconds. A guess that has only just changed is not the one that she meant to accept. */
const TIME_TO_READ = 400;

const key = (name) => element("kbd", "", name);

export class Loop {
  #stage = element("div", "stage");
  #upNext = element("div", "up-next");
  #current = null;
  #batch = [];
  #reasons = new Map();
  /** Items that were answered here, each with the revision from which the server's answers say so too. */
  #answered = new Map();
  #guessChangedAt = -Infinity;
  #fetched = null;
  #isLoaded = false;
  #drawn;
  #subject;
  node = element("div", "loop", this.#stage, this.#upNext);

  /** `offered(state)` lists each `item` with its `reason`. A `blind` loop shows no guesses. */
  constructor(offered = (state) => state.suggestions, blind = false) {
    Object.assign(this, { offered, blind });
  }

  async refresh(state) {
    const isCurrent = state.isReady && this.#batch.length >= FEWEST_AHEAD;
    if (state.learned === this.#fetched?.learned && (isCurrent || state.revision === this.#fetched.revision)) return;
    this.#fetched = state;
    const offered = this.offered(state).slice(0, AHEAD + this.#answered.size);
    for (const { item, reason } of offered) if (item !== this.#current?.item) this.#reasons.set(item, reason);
    const cards = await fetchCards([...new Set([...offered, this.#current].filter(Boolean).map(({ item }) => item))], { blind: this.blind });
    if (state !== this.#fetched) return;
    for (const [item, revision] of this.#answered) if (revision <= state.revision) this.#answered.delete(item);
    this.#isLoaded = true;
    this.#batch = cards.filter((card) => !card.label && !this.#answered.has(card.item));
    const renewed = cards.find((card) => card.item === this.#current?.item);
    if (renewed && renewed.guess !== this.#current.guess) this.#guessChangedAt = performance.now();
    const kept = renewed ?? this.#current;
    this.#show(kept && !kept.label ? kept : this.#batch[0]);
    this.node.dataset.learned = state.learned;
  }

  assign(name) {
    if (name && this.#current && canChange()) this.#answer((item) => label([[name, [item]]]));
  }

  accept(runnerUp) {
    if (performance.now() - this.#guessChangedAt > TIME_TO_READ) this.assign(runnerUp ? this.#current?.runnerUp : this.#current?.guess);
  }

  skip() {
    if (this.#current && canChange()) this.#answer((item) => change("skip", { items: [item] }));
  }

  targets() {
    return this.#current ? [this.#current.item] : [];
  }

  enlarge() {
    if (this.#current) enlarge(this.#current.item, this.blind);
  }

  play() {
    toggle(this.#current?.sound, this.#subject?.node.querySelector(".play"));
  }

  async undone(items) {
    if (items.length !== 1) return;
    this.#answered.delete(items[0]);
    const [card] = await fetchCards(items, { blind: this.blind });
    if (!card.label && (!this.blind || this.offered(session.state).some(({ item }) => item === card.item))) this.#show(card);
  }

  #answer(save) {
    const { item } = this.#current;
    this.#answered.set(item, Infinity);
    this.#batch = this.#batch.filter((card) => card.item !== item);
    this.#guessChangedAt = -Infinity;
    save(item).finally(() => this.#answered.set(item, session.state.revision));
    this.#show(this.#batch[0]);
  }

  #show(card) {
    if (card?.item !== this.#current?.item) stop();
    this.#current = card ?? null;
    const next = this.#batch.filter((each) => each.item !== card?.item).slice(0, UP_NEXT);
    const drawn = JSON.stringify([card ?? this.#answered.size, session.state.isReady]);
    if (drawn !== this.#drawn) keepingFocus(this.#stage, card ? this.#card(card) : this.#end());
    this.#drawn = drawn;
    if (!this.blind) this.#showNext(next);
  }

  #showNext(next) {
    const bringForward = (card) => {
      this.#show(card);
      this.node.closest("main").focus();
    };
    const guessOf = ({ guess }) => guess && element("span", "guess", swatch(colourOf(guess)), element("span", "name", guess));
    const tile = (card) => button("tile", () => bringForward(card), face(card), guessOf(card));
    const heading = element("div", "toolbar", element("h3", "", "Up next"), button("link", () => go("batch"), "Label several at once"));
    keepingFocus(this.#upNext, next.length ? [heading, element("div", "tiles", next.map(tile))] : []);
    for (const each of next.slice(0, 2)) if (each.picture) new Image().src = addressOf(each.item, "large");
  }

  #card(card) {
    const reason = this.#reasons.get(card.item);
    const heading = element("div", "toolbar", element("h2", { ariaLive: "polite" }, card.id), card.status && badge(card.status), reason && element("small", "", reason));
    const guess = card.guess && button("action accept", () => this.accept(), element("b", "", card.guess), ` · ${percent(card.confidence)} `, key("Enter"));
    const answers = [
      guess || element("p", "prompt", "What is this? Type a class's name, or choose one."),
      card.runnerUp && button("action", () => this.accept(true), `or ${card.runnerUp} `, key("⇧ Enter")),
    ];
    const others = [
      card.sound && button("action", () => this.play(), "Play ", key("Space")),
      button("action", () => this.skip(), "Skip ", key("→")),
      button("action", () => this.enlarge(), card.picture ? "Enlarge " : "Show all ", key("+")),
      !this.blind && session.state.isReady && button("action", () => findAlike([card.item]), "More like this ", key("=")),
    ];
    return [heading, this.#subjectOf(card), element("div", "toolbar answers", answers), element("div", "toolbar others", others)];
  }

  /** A new guess leaves a picture as it is, or it would flicker. */
  #subjectOf(card) {
    const look = JSON.stringify([card.item, card.cells, card.usualFor]);
    if (look === this.#subject?.look) return this.#subject.node;
    const node = element("div", "subject", inFull(card, "large"), card.sound && playMark(card.sound));
    if (card.picture) node.onclick = () => this.enlarge();
    else node.tabIndex = 0; // so that the keyboard can scroll it
    this.#subject = { look, node };
    return node;
  }

  #end() {
    if (this.blind || !this.#isLoaded || this.#answered.size) return [];
    const { skipped } = session.state;
    return [
      element("h2", "", "Nothing is left to label"),
      element("p", "toolbar", button("action accept", () => go("finish"), "Finish"), skipped > 0 && button("action", () => go("skipped"), `See the ${counted(skipped, "skipped item")}`)),
    ];
  }
}

/** A button that is replaced would take the keyboard's place in the page with it. */
function keepingFocus(node, children) {
  const place = [...node.querySelectorAll("button")].indexOf(node.querySelector(":focus-visible"));
  const hadFocus = node.contains(document.activeElement);
  fill(node, children);
  if (hadFocus) (node.querySelectorAll("button")[place] ?? node.closest("main")).focus({ preventScroll: true });
}
