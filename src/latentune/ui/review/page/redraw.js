// Keeping a part of the page up to date, without needless work and without losing the keyboard's place.
import { fill } from "../shared/dom.js";

const CONTROLS = "a, button, input, select";

/** Gives a function that is true whenever its arguments differ from the last ones. */
export function changeDetector() {
  let last;
  return (...values) => last !== (last = JSON.stringify(values));
}

/** Gives a function that runs `work`. If that is still running, it runs once more afterwards. */
export function oneAtATime(work) {
  let isRunning = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await work();
      }
    } finally {
      isRunning = false;
    }
  };
}

/** As `fill`. The focus goes to the control that has the same words as the one that had it, or else to the view. */
export function refill(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  const wasByKeyboard = focused && focused.matches(":focus-visible");
  fill(node, ...children);
  if (!focused || document.activeElement === focused) return node;
  const same = wasByKeyboard && (node.contains(focused) ? focused : [...node.querySelectorAll(CONTROLS)].find((each) => roleOf(each) === roleOf(focused)));
  (same || document.querySelector("main")).focus({ preventScroll: true });
  return node;
}

const roleOf = (control) => control.dataset.role ?? control.textContent;
