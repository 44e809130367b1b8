// The codes that are on for the item of a loop. They follow the guess until she changes one, and are saved together.
import { currentName } from "../classes/classes.js";
import { namesIn, NONE } from "./words.js";

const drafts = new WeakMap();

export const isChanged = (loop, card) => drafts.get(loop)?.item === card.item;

export const codesOn = (loop, card) => new Set((isChanged(loop, card) ? drafts.get(loop).codes : namesIn(card.guess)).map(currentName));

/** With no guess, no code being on means only that she has not looked yet. */
export function labelOf(loop, card) {
  if (!card.guess && !isChanged(loop, card)) return "";
  return [...codesOn(loop, card)].sort().join(";") || NONE;
}

/** Turns them all off if all are on, and else on. Gives a function that takes that back, or nothing if it came too soon. */
export function toggle(loop, names) {
  if (!loop.mayAnswer(true)) return;
  const [before, codes] = [drafts.get(loop), codesOn(loop, loop.card)];
  const step = names.every((name) => codes.has(name)) ? "delete" : "add";
  for (const name of names) codes[step](name);
  drafts.set(loop, { item: loop.card.item, codes: [...codes] });
  loop.redraw();
  return () => {
    drafts.set(loop, before);
    loop.redraw();
  };
}
