// The keyboard. Letters always type a class's name, so no letter is a shortcut.
import { findAlike } from "./actions.js";
import { numberKeys, startTyping } from "./classes.js";
import { session } from "./session.js";

/** `itemsOf()` gives the loop or gallery on show, if any. */
export function listenToKeys(itemsOf, { choose, undo, help }) {
  function actionFor(event) {
    const { key, target } = event;
    const items = itemsOf();
    if (event.altKey && !event.getModifierState("AltGraph")) return;
    if ((event.ctrlKey || event.metaKey) && !event.altKey) return { z: undo, a: items?.selectAll && (() => items.selectAll()) }[key];
    if (key === "Backspace") return undo;
    if (key === "?") return help;
    if (key === "/") return startTyping;
    if (!items) return;
    if (key === "Enter") return target.matches("button, a") ? undefined : () => items.accept(event.shiftKey);
    if (key === " " && session.state.hasSounds) return target.matches("button, a") ? undefined : () => items.play();
    if (numberKeys().has(key)) return () => choose(numberKeys().get(key));
    return {
      ArrowRight: items.skip && (() => items.skip()),
      Escape: () => items.selectNone?.(),
      Delete: () => items.assign(""),
      "+": () => items.enlarge(),
      "=": () => items.blind || findAlike(items.targets()),
    }[key];
  }

  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.target.matches("input, select") || event.target.closest("dialog")) return;
    const action = actionFor(event);
    if (action) event.preventDefault();
    // A key that is held down would label items that she never saw.
    if (action && !event.repeat) action();
    const isCharacter = /^\S$/u.test(event.key) || ["Dead", "Process"].includes(event.key);
    if (!action && isCharacter && !event.metaKey && event.ctrlKey === event.altKey) startTyping();
  });
}
