// The views that list items: of a status, of a class, or like some others.
import { button, counted, element, fill } from "../shared/dom.js";
import { canChange, go, say } from "./actions.js";
import { Gallery } from "./gallery.js";
import { ask, change, session } from "./session.js";

const WORDS = {
  unsure: ["Unsure items", "The least certain come first."],
  novel: ["Novel items", "These are unlike every class that you have named, the strangest first."],
  group: ["A possible new class", "These novel items hang together, the most typical first. If they are a class, select a few and type its name."],
  suspect: ["Suspect labels", "The other items speak against these labels of yours. Accept the likelier class, or leave them."],
  skipped: ["Skipped items", "These are not suggested again."],
  batch: ["Suggested items", "Chosen by active learning: their labels would help the model most."],
  alike: ["More like these", "The items most like your selection, by the Bayes factor that they are of one kind."],
  class: ["", "Your labels come first, and then the guesses from the surest."],
  doubtful: ["", "The least certain guesses come first."],
};

function listing(view, name) {
  if (view === "batch") return { items: session.state.suggestions.map(({ item }) => item) };
  if (view === "alike") return ask("alike", { items: name.split(" ").map(Number) });
  return ask("listing", { view, name });
}

function classTools(view, name) {
  const names = session.state.classes.map((each) => each.name);
  const chooser = element("select", { ariaLabel: "Class", onchange: () => go(view, chooser.value) }, names.map((each) => new Option(each, each, false, each === name)));
  const box = element("input", { type: "text", ariaLabel: "New name", placeholder: "Another name, or class", maxLength: 200, required: true });
  const submit = element("button", "action", "Rename");
  box.oninput = () => (submit.textContent = names.includes(box.value.trim()) ? "Merge" : "Rename");
  async function rename(event) {
    event.preventDefault();
    const renamed = box.value.trim().normalize();
    if (!renamed || !canChange()) return;
    await change("rename", { old: name, new: renamed });
    say(`“${name}” is now “${renamed}”.`);
    go(view, renamed);
  }
  const [otherView, otherOrder] = view === "class" ? ["doubtful", "Least certain first"] : ["class", "Surest first"];
  return element("form", { className: "toolbar", onsubmit: rename }, chooser, button("action", () => go(otherView, name), otherOrder), box, submit);
}

export function listView(view, wanted) {
  const isClass = view === "class" || view === "doubtful";
  const name = isClass && !wanted ? (session.state.classes[0]?.name ?? "") : wanted;
  const [title, explanation] = WORDS[view];
  const gallery = new Gallery();
  const empty = element("p", "none", "Looking…");
  const groups = element("div", "toolbar");
  let loadedAt, shownGroups;

  async function load() {
    loadedAt = session.state.learned;
    try {
      await gallery.show(await listing(view, name));
      empty.textContent = session.state.canPredict ? "There are none." : "None yet. Label items of two classes first.";
    } catch (error) {
      empty.textContent = error.message;
    }
    empty.hidden = !gallery.isEmpty;
  }

  function refresh(state) {
    if (loadedAt === undefined || (gallery.isEmpty && loadedAt !== state.learned)) load();
    else gallery.refresh(state);
    if (view !== "novel" || shownGroups === String(state.newClasses)) return;
    shownGroups = String(state.newClasses);
    fill(groups, state.newClasses.map((size, place) => button("action", () => go("group", place), `Possible new class: ${counted(size, "item")}`)));
  }

  const heading = element("div", "toolbar", element("h2", "", title || name || "Classes"), button("link", load, "Refresh the list"));
  const node = element("div", "", heading, element("p", "explanation", explanation), isClass && name && classTools(view, name), groups, empty, gallery.node);
  return { node, refresh, items: gallery };
}
