// The item that is to be labelled, with its guess, its near-duplicates, and the buttons.
import { badge, button, counted, element, fill, number } from "../shared/dom.js";
import { playMark, stop, toggle } from "../shared/player.js";
import { face } from "../shared/tiles.js";
import { findAlike } from "./actions.js";
import { columnsOf, fetchCards, inFull } from "./cards.js";
import { marksOf } from "./marks.js";
import { Sight, TIME_TO_READ, TIME_TO_SEE } from "./pace.js";
import { changeDetector, refill } from "./redraw.js";
import { session } from "./session.js";
import { answersFor } from "./target/index.js";

const DUPLICATES_SHOWN = 6;

const key = (name) => element("kbd", "", name);

export class Stage {
  node = element("div", "stage");
  #answers = element("div", "toolbar answers");
  #item = new Sight(this.node, TIME_TO_SEE);
  #guess = new Sight(this.#answers, TIME_TO_READ);
  #together = element("input", { type: "checkbox", checked: true });
  #hasChanged = changeDetector();
  #card = null;
  #subject;
  #strip;
  #loop;

  /** Its buttons act on the `loop`. */
  constructor(loop) {
    this.#loop = loop;
    this.#together.onchange = () => this.node.closest("main").focus({ preventScroll: true });
  }

  /** The items that get the same answer. */
  get duplicates() {
    return (this.#together.checked && this.#card?.duplicates) || [];
  }

  wasSeen(withGuess) {
    return this.#item.wasSeen && (!withGuess || this.#guess.wasSeen);
  }

  renew() {
    this.#item.renew(this.node.querySelector(".subject img"));
  }

  /** One that she `wasSeen` can be answered at once. */
  show(card, wasSeen) {
    const before = this.#card;
    const isSame = card.item === before?.item;
    this.#card = card;
    if (!isSame) stop();
    if (!isSame) this.#together.checked = true;
    if (this.#hasChanged({ ...card, revision: 0 }, session.state.isReady, session.state.classes.map(({ description }) => description))) this.#draw(card);
    if (wasSeen) this.#item.waive();
    else if (!isSame || card.duplicates.some((item) => !before.duplicates.includes(item))) this.renew();
    if (!isSame) this.#guess.waive();
    else if (card.guess !== before.guess || card.runnerUp !== before.runnerUp) this.#guess.renew();
  }

  showInstead(children) {
    this.#card = null;
    stop();
    if (this.#hasChanged(children.map((each) => each.textContent))) refill(this.node, children);
  }

  play() {
    toggle(this.#card?.sound, this.#subject?.node.querySelector(".play"));
  }

  #draw(card) {
    const loop = this.#loop;
    const heading = element("div", "toolbar", element("h2", { ariaLive: "polite" }, card.id), card.status && badge(card.status), card.reason && element("small", "", card.reason), marksOf(card));
    const others = [
      card.sound && button("action", () => loop.play(), "Play ", key("Space")),
      button("action", () => loop.skip(), "Skip ", key("→")),
      button("action", () => loop.enlarge(), card.picture ? "Enlarge " : "Show all ", key("+")),
      !loop.blind && session.state.isReady && button("action", () => findAlike([card.item]), "More like this ", key("=")),
      button("action", () => loop.flag(), "Flag ", key("!")),
      button("action", () => loop.note(), "Note ", key("#")),
    ];
    refill(this.#answers, answersFor(card, (isSecond) => loop.accept(isSecond)));
    refill(this.node, heading, this.#subjectOf(card), this.#stripOf(card), this.#answers, element("div", "toolbar others", others));
  }

  /** A new guess leaves a picture as it is, or it would flicker. */
  #subjectOf(card) {
    const look = JSON.stringify([card.item, card.cells, card.usualFor]);
    if (look === this.#subject?.look) return this.#subject.node;
    const node = element("div", "subject", inFull(card, "large"), card.sound && playMark(card.sound), columnsOf(card));
    if (card.picture) node.querySelector("img").onclick = () => this.#loop.enlarge();
    if (!card.picture || card.columns.length) node.tabIndex = 0; // so that the keyboard can scroll it
    this.#subject = { look, node };
    return node;
  }

  /** The least alike are shown. */
  #stripOf({ duplicates }) {
    if (!duplicates.length) return null;
    if (String(duplicates) === this.#strip?.look) return this.#strip.node;
    const tiles = element("div", "tiles");
    const more = duplicates.length - DUPLICATES_SHOWN;
    const tile = (card) => element("div", { className: "tile", title: card.id }, face(card));
    fetchCards(duplicates.slice(0, DUPLICATES_SHOWN), { cells: 0, blind: true }).then((cards) => fill(tiles, cards.map(tile), more > 0 && element("small", "", `and ${number(more)} more`)));
    const choice = element("label", "", this.#together, `Same answer for ${counted(duplicates.length, "near-duplicate")}`);
    this.#strip = { look: String(duplicates), node: element("div", "duplicates", choice, tiles) };
    return this.#strip.node;
  }
}
