// The keyboard's way through a long run of controls.

const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, End: Infinity, Home: -Infinity };

/** Such a key is the browser's, to change tabs or to go back. */
export const isForBrowser = (event) => event.altKey || event.ctrlKey || event.metaKey;

/** Tab passes all that match `selector` in one step, and the arrows move among them. The children may change. */
export function oneTabStop(container, selector) {
  const members = () => [...container.querySelectorAll(selector)];

  function settle() {
    const all = members();
    const stop = all.includes(document.activeElement) ? document.activeElement : all[0];
    for (const each of all) each.tabIndex = each === stop ? 0 : -1;
  }

  container.addEventListener("keydown", (event) => {
    const all = members();
    const from = all.indexOf(event.target);
    if (from < 0 || !(event.key in STEPS) || isForBrowser(event)) return;
    event.preventDefault();
    event.stopPropagation();
    all[Math.min(Math.max(from + STEPS[event.key], 0), all.length - 1)].focus();
  });
  container.addEventListener("focusin", settle);
  new MutationObserver(settle).observe(container, { childList: true });
  settle();
  return container;
}
