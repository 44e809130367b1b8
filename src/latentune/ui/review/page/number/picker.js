// Typing a measurement. The server reads it, by the same rules as a sheet's, before anything is saved.
import { say } from "../actions.js";
import { ask, session } from "../session.js";

const [panel, box, hint] = ["classes", "finder", "finding"].map((id) => document.getElementById(id));
let itemsOf, leave;
let isSaving = false;

const typed = () => box.value.trim();
const targets = () => itemsOf()?.targets() ?? [];

export const isTyping = () => Boolean(typed());

function advice() {
  const unit = session.state?.figures.unit;
  return `${unit ? `A number with no unit is taken to be in ${unit}. ` : ""}A decimal comma will do.`;
}

export function show() {
  panel.hidden = !itemsOf();
  if (!isTyping() && hint.textContent !== advice()) tell(advice());
}

function tell(words, isRefusal = false) {
  hint.textContent = words;
  hint.classList.toggle("failure", isRefusal);
  box.ariaInvalid = isRefusal;
}

function clear() {
  box.value = "";
  tell(advice());
  leave();
}

/** What is only half typed is not refused yet. */
async function preview() {
  const text = typed();
  const label = text && (await ask("read", { text }).catch(() => ""));
  if (text === typed() && box.ariaInvalid !== "true") tell(label ? `Enter saves ${label}. Esc cancels.` : advice());
}

async function save() {
  const text = typed();
  if (!targets().length) return say("Select some items first.");
  const meant = String(targets());
  isSaving = true;
  try {
    const label = await ask("read", { text });
    if (text === typed() && meant === String(targets()) && itemsOf().assign(label)) clear();
  } catch (error) {
    tell(error.message, true);
  }
  isSaving = false;
}

/** Whether a key that was pressed outside any box starts a measurement. */
export function takes(event, isShortcut) {
  const { key } = event;
  if (key === "Enter" && isShortcut) say("Type what you measured. A guess is never saved as a measurement.");
  if (isShortcut || key === " " || !/^.$/u.test(key) || !itemsOf()) return false;
  if (key === "/") event.preventDefault();
  else box.value = "";
  box.focus(); // the key that is being pressed then lands in the box
  return true;
}

function press(event) {
  if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  if (event.key === "Escape" || !isTyping()) clear();
  else if (!event.repeat && !isSaving) save();
}

export function start(onItems, onLeave) {
  itemsOf = onItems;
  leave = onLeave;
  panel.querySelector("ul").remove();
  Object.assign(panel, { className: "bar", ariaLabel: "Measurement" });
  Object.assign(box, { ariaLabel: "The measurement", placeholder: "Type the measurement…", enterKeyHint: "done", onkeydown: press });
  box.oninput = () => {
    box.ariaInvalid = false;
    preview();
  };
}
