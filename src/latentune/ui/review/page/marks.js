// A flag and a note, which any item may have.
import { counted, element } from "../shared/dom.js";
import { canChange, say } from "./actions.js";
import { change } from "./session.js";

const dialog = document.getElementById("noting");
const form = dialog.querySelector("form");

/** Flags all the `items`, or unflags them if `areFlagged`. */
export async function flag(items, areFlagged) {
  if (!items.length) return say("Select some items first.");
  if (!canChange()) return;
  await change("flag", { items, is_flagged: !areFlagged });
  say(`${areFlagged ? "Took the flag from" : "Flagged"} ${counted(items.length, "item")}.`);
}

/** It opens at once, so that what she types next is never taken for a label. */
export function editNote(card) {
  if (!card) return say("Select one item first.");
  if (!canChange()) return;
  form.querySelector("h2").textContent = `Note on ${card.id}`;
  form.elements.note.value = card.note;
  form.onsubmit = () => change("note", { items: [card.item], note: form.elements.note.value });
  dialog.showModal();
}

export const marksOf = ({ isFlagged, note }) => (isFlagged || note) && element("p", "marks", isFlagged && element("b", "", "⚑ Flagged"), note && element("span", { title: note }, note));

form.elements.cancel.onclick = () => dialog.close();
