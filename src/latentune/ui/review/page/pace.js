// A key press is meant for what was on screen long enough to be seen, and not for what has just taken its place.

/** In milliseconds: about the least in which anyone reacts, and more than the gap in a double press. */
export const TIME_TO_SEE = 250;
/** A guess that has only just changed is not the one that she meant to accept. */
export const TIME_TO_READ = 400;

let latest = 0;
for (const type of ["keydown", "click"]) addEventListener(type, (event) => (latest = event.timeStamp), true);

/** When she last pressed a key or clicked. That may be well before the page hears of it. */
export const pressedAt = () => latest;

/** Tells whether what a `node` shows had been there for some `time`, at her last press. Until then it is `aria-busy`. */
export class Sight {
  #seenFrom = 0;
  #latest = null;

  constructor(node, time) {
    Object.assign(this, { node, time });
  }

  get wasSeen() {
    return pressedAt() >= this.#seenFrom;
  }

  /** Call when it shows something else. The time counts from when that is painted, with its `picture` if any. */
  async renew(picture) {
    const own = (this.#latest = {});
    this.#seenFrom = Infinity;
    this.node.ariaBusy = true;
    await picture?.decode().catch(() => {});
    await new Promise(requestAnimationFrame);
    if (own !== this.#latest) return;
    this.#seenFrom = performance.now() + this.time;
    setTimeout(() => own === this.#latest && this.waive(), this.time);
  }

  /** For something that she has seen before. */
  waive() {
    this.#latest = null;
    this.#seenFrom = Math.min(this.#seenFrom, performance.now());
    this.node.ariaBusy = false;
  }
}
