// The keyboard. What is typed belongs to the target's own picker, so no letter is a shortcut.
import { findAlike } from "./actions.js";
import { session } from "./session.js";
import { picker } from "./target/index.js";

const FIELDS = "input:not([type=checkbox]), select, textarea";
const PRESSABLE = "button, a, summary, input";

/** `itemsOf()` gives the loop or gallery on show, if any. */
export function listenToKeys(itemsOf, { undo, help, backToItems }) {
  function leave() {
    if (document.activeElement.matches("main, .grid .tile")) itemsOf()?.selectNone?.();
    backToItems();
  }

  function actionFor(event) {
    const { key, target } = event;
    const items = itemsOf();
    if (isCommand(event)) return event.altKey ? undefined : { z: undo, a: items?.selectAll && (() => items.selectAll()) }[key];
    const own = { Backspace: undo, "?": help, Escape: leave }[key];
    if (own || !items) return own;
    if (key === "Enter") return target.matches(PRESSABLE) ? undefined : () => items.accept(event.shiftKey);
    if (key === " " && session.about.hasSounds) return target.matches(PRESSABLE) ? undefined : () => items.play();
    return {
      ArrowRight: items.skip && (() => items.skip()),
      Delete: () => items.assign(""),
      "+": () => items.enlarge(),
      "=": () => items.blind || findAlike(items.targets()),
      "!": () => items.flag(),
      "#": () => items.note(),
    }[key];
  }

  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || !session.state || event.target.closest("dialog")) return;
    if (event.target.matches(FIELDS)) return void (event.key === "Escape" && leave());
    const action = actionFor(event);
    if (!isCommand(event) && picker.takes(event, Boolean(action))) return;
    if (action) event.preventDefault();
    // A key that is held down would label items that she never saw.
    if (action && !event.repeat) action();
  });
}

/** AltGr, which Windows reports as Ctrl and Alt, types a character. */
const isCommand = (event) => event.metaKey || (event.ctrlKey !== event.altKey && !event.getModifierState("AltGraph"));
