// What Python put in the page.
export const contents = JSON.parse(document.getElementById("contents").textContent);

export const modelOf = (node) => Number(node.closest("[data-model]").dataset.model);

/** As one of the models sees it, in the form that tiles take. */
export function itemOf(number, model) {
  const { picture, ...rest } = contents.items[number];
  const [label, guess, confidence, status, isMissed = false, interval] = contents.answers[model][number];
  return { ...rest, label, guess, confidence, status, isMissed, interval, picture: contents.pictures[picture], sound: contents.sounds[number] };
}
