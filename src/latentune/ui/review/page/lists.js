// The views that list items: those of a status, those like some others, and so on.
import { button, counted, element } from "../shared/dom.js";
import { go } from "./actions.js";
import { Gallery } from "./gallery.js";
import { changeDetector, oneAtATime, refill } from "./redraw.js";
import { ask, session } from "./session.js";

/**
 * The items that `listed()` resolves with. They stay as they are until `load` is called, unless there are none.
 * `node` is the gallery, or why it is empty.
 */
export function listing(listed, { blind = false, onLoad } = {}) {
  const gallery = new Gallery(blind);
  const empty = element("p", { className: "none", role: "status" }, "Looking…");
  const isStale = changeDetector();

  const load = oneAtATime(async () => {
    let items = [];
    try {
      items = await listed();
      empty.textContent = "There are none.";
    } catch (error) {
      empty.textContent = error.message;
    }
    gallery.show(items);
    empty.hidden = !gallery.isEmpty;
    onLoad?.(items);
  });

  function refresh(state) {
    if (isStale(state.revision, state.learned) && gallery.isEmpty) load();
    gallery.refresh(state);
  }

  return { node: element("div", "", empty, gallery.node), refresh, items: gallery, load };
}

/** A view of a `listing`, under a title and any more `parts`. */
export function titled(list, title, explanation, ...parts) {
  const heading = element("div", "toolbar", element("h2", "", title), button("link", list.load, "Refresh the list"));
  return { ...list, node: element("div", "", heading, element("p", "explanation", explanation), ...parts, list.node) };
}

const found = (query, options) => listing(() => ask("find", query), options);

function novelView() {
  const groups = element("div", "toolbar");
  const haveGroupsChanged = changeDetector();
  const view = titled(found({ status: "novel" }), "Novel items", "These are unlike every example that you have labelled, the strangest first.", groups);
  function refresh(state) {
    view.refresh(state);
    if (haveGroupsChanged(state.newClasses)) refill(groups, state.newClasses.map((size, place) => button("action", () => go("group", place), `Possible new class: ${counted(size, "item")}`)));
  }
  return { ...view, refresh };
}

export const LISTS = {
  unsure: () => titled(found({ status: "unsure" }), "Unsure items", "The least certain come first."),
  novel: novelView,
  group: (number) => titled(found({ group: Number(number) }), "A possible new class", "These novel items hang together, the most typical first. If they are a class, select a few and type its name."),
  suspect: () => titled(found({ status: "suspect" }), "Suspect labels", "The other items speak against these labels of yours. Accept the likelier one, or leave them."),
  skipped: () => titled(found({ status: "skipped" }), "Skipped items", "These are not suggested again."),
  batch: () => titled(listing(() => session.state.suggestions.map(({ item }) => item)), "Suggested items", "Chosen by active learning: their labels would help the model most."),
  alike: (items) => titled(listing(() => ask("alike", { items: items.split(" ").map(Number) })), "More like these", "The items most like your selection, by the Bayes factor that they are of one kind."),
  answers: () => titled(found({ status: "met" }, { blind: true }), "Your answers to the check", "In the order of the draw. Answer one that you skipped, or correct a slip. The guesses stay hidden."),
};
