// One item at a time. The next ones are fetched ahead, so that a key press never waits for the server.
import { button, counted, element } from "../shared/dom.js";
import { face } from "../shared/tiles.js";
import { canChange, go, label, newTag, say } from "./actions.js";
import { addressOf, enlarge, fetchCards } from "./cards.js";
import { editNote, flag } from "./marks.js";
import { changeDetector, oneAtATime, refill } from "./redraw.js";
import { change, session } from "./session.js";
import { Stage } from "./stage.js";
import { chipOf, guessOf, picker } from "./target/index.js";

const AHEAD = 20;
const UP_NEXT = 8;
const PICTURES_AHEAD = 3;

export class Loop {
  #stage = new Stage(this);
  #upNext = element("div", "up-next");
  #current = null;
  #batch = [];
  /** Items that were answered here, each with the revision from which the server's cards say so too. */
  #answered = new Map();
  #shownBefore = [];
  #isStale = changeDetector();
  #hasNextChanged = changeDetector();
  node = element("div", "loop", this.#stage.node, this.#upNext);

  /** `offered(state)` lists each `item` with its `reason`. A `blind` loop shows no guesses, and answers the check. */
  constructor(offered = (state) => state.suggestions, blind = false) {
    Object.assign(this, { offered, blind });
  }

  /** Call when it comes into view. */
  enter() {
    this.#stage.renew();
    return this;
  }

  refresh(state) {
    if (session.unsaved.length && this.#batch.length > UP_NEXT) return; // the server is about to say more
    if (this.#isStale(state.revision, state.learned, session.unsaved.length > 0)) this.#load();
  }

  /** Gives a function that takes the label back, or nothing if none was given. */
  assign(name, revision = session.state.revision) {
    if (!name || !this.#mayAnswer()) return;
    const card = this.#current;
    const items = [card.item, ...this.#stage.duplicates];
    const tag = newTag();
    const forget = this.#answer(items, label([[name, items]], { tag, revision, blind: this.blind }));
    return () => {
      forget();
      change("undo", { tag });
      this.#show(card, true);
    };
  }

  accept(isSecond) {
    const card = this.#current;
    if (card && this.#mayAnswer(true)) this.assign(guessOf(card, isSecond), card.revision);
  }

  skip() {
    if (!this.#mayAnswer()) return;
    const items = [this.#current.item, ...this.#stage.duplicates];
    this.#answer(items, change("skip", { items, blind: this.blind }));
  }

  targets() {
    return this.#current ? [this.#current.item] : [];
  }

  enlarge() {
    if (this.#current) enlarge(this.#current.item, this.blind);
  }

  play() {
    this.#stage.play();
  }

  flag() {
    if (this.#mayAnswer()) flag(this.targets(), this.#current.isFlagged);
  }

  note() {
    editNote(this.#current);
  }

  /** Brings back the item that she had answered, which its duplicates may have gone with. */
  async undone(items) {
    const item = this.#shownBefore.findLast((each) => items.includes(each)) ?? (items.length === 1 ? items[0] : null);
    if (item === null) return;
    const [card] = await this.#fetch([item]);
    if (card.isOpen) this.#show(card);
  }

  #fetch(items) {
    return fetchCards(items, { blind: this.blind, duplicates: !this.blind });
  }

  #load = oneAtATime(async () => {
    const { state } = session;
    const reasons = new Map(this.offered(state).slice(0, AHEAD + session.unsaved.length).map(({ item, reason }) => [item, reason]));
    const fetched = await this.#fetch([...new Set([...reasons.keys(), ...this.targets()])]);
    const cards = fetched.map((card) => ({ ...card, reason: reasons.get(card.item) }));
    this.#batch = cards.filter((card) => reasons.has(card.item) && this.#isOpen(card.item, card) && card.isOpen);
    const renewed = cards.find((card) => card.item === this.#current?.item);
    // The item stays while she types its name, whatever another tab does to it.
    const isGone = renewed && !renewed.isOpen && renewed.revision >= session.state.revision && !session.unsaved.length && !picker.isTyping();
    this.#show((renewed?.isOpen && renewed) || (!isGone && this.#current) || this.#batch[0]);
    this.node.dataset.learned = state.learned;
  });

  #isOpen(item, { revision }) {
    return revision >= (this.#answered.get(item) ?? 0);
  }

  #mayAnswer(byGuess = false) {
    if (!this.#current || !canChange()) return false;
    const wasSeen = this.#stage.wasSeen(byGuess);
    if (!wasSeen) say("That came too soon after the item or its guess had changed, so it was not used.");
    return wasSeen;
  }

  /** Goes on to the next item while the answer is `saved`. Gives a function that forgets it. */
  #answer(items, saved) {
    let isForgotten = false;
    const note = (revision) => items.forEach((item) => this.#answered.set(item, revision));
    note(Infinity);
    this.#shownBefore.push(items[0]);
    saved.finally(() => isForgotten || note(session.state.revision));
    this.#batch = this.#batch.filter((card) => this.#isOpen(card.item, card));
    this.#show(this.#batch[0]);
    return () => {
      isForgotten = true;
      items.forEach((item) => this.#answered.delete(item));
    };
  }

  #show(card = null, wasSeen = false) {
    this.#current = card;
    if (card) this.#stage.show({ ...card, duplicates: (card.duplicates ?? []).filter((item) => this.#isOpen(item, card)) }, wasSeen);
    else this.#stage.showInstead(this.#end());
    if (!this.blind) this.#showNext();
    for (const each of this.#batch.slice(0, PICTURES_AHEAD)) if (each.picture) new Image().src = addressOf(each.item, "large");
  }

  #showNext() {
    const shown = new Set([...this.targets(), ...this.#stage.duplicates]);
    const next = this.#batch.filter((card) => !shown.has(card.item)).slice(0, UP_NEXT);
    if (!this.#hasNextChanged(next.map((card) => [card.item, card.guess]), session.state.classes.length)) return;
    const bringForward = (item) => {
      this.#show(this.#batch.find((card) => card.item === item));
      this.node.closest("main").focus();
    };
    const tile = (card) => {
      const made = button("tile", () => bringForward(card.item), face(card), card.guess && chipOf(card.guess));
      made.dataset.role = card.item;
      return made;
    };
    const heading = element("div", "toolbar", element("h3", "", "Up next"), button("link", () => go("batch"), "Label several at once"));
    refill(this.#upNext, next.length ? [heading, element("div", "tiles", next.map(tile))] : []);
  }

  #end() {
    const { marks, check } = session.state;
    if (this.blind || this.offered(session.state).length) return [];
    const onward = check.waiting ? button("action accept", () => go("check"), "Go on with the check") : button("action accept", () => go("finish"), "Finish");
    const skipped = marks.skipped > 0 && button("action", () => go("skipped"), `See the ${counted(marks.skipped, "skipped item")}`);
    return [element("h2", "", "Nothing is left to label here"), element("p", "toolbar", onward, skipped)];
  }
}
