// One class: its items, its name and its description.
import { button, element } from "../../shared/dom.js";
import { addressFor, canChange, go, say } from "../actions.js";
import { listing, titled } from "../lists.js";
import { changeDetector } from "../redraw.js";
import { ask, change, session } from "../session.js";
import { allClasses, classCalled, currentName, tidied } from "./classes.js";

const ORDERS = {
  class: { explanation: "Your labels come first, and then the guesses from the surest.", other: ["doubtful", "Least certain first"] },
  doubtful: { explanation: "The least certain guesses come first.", other: ["class", "Surest first"] },
};

function form(box, submit, save) {
  const onsubmit = (event) => {
    event.preventDefault();
    if (!canChange()) return;
    box.closest("main").focus();
    save(tidied(box.value));
  };
  return element("form", { className: "toolbar", onsubmit }, box, submit);
}

function renaming(name) {
  const box = element("input", { type: "text", ariaLabel: "New name", placeholder: "Another name, or class", maxLength: 200, required: true });
  const submit = element("button", "action", "Rename");
  box.oninput = () => (submit.textContent = classCalled(tidied(box.value)) ? "Merge" : "Rename");
  return form(box, submit, (renamed) => change("rename", { name, new: renamed }).then(() => say(`“${name}” is now “${renamed}”.`)));
}

function describing(name, box) {
  const use = () => (session.state.readsDescriptions ? "The model reads it too." : `For texts or images, the model reads it too if you start with --classes ${session.about.files.classes}`);
  const node = form(box, element("button", "action", "Save description"), (description) => change("describe", { name, description }).then(() => say(`Saved. ${use()}`)));
  node.classList.add("describing");
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    node.requestSubmit();
  };
  return node;
}

function classView(order, wanted) {
  const name = currentName(wanted) || allClasses()[0]?.name;
  if (name) history.replaceState(null, "", addressFor(order, name));
  const { explanation, other } = ORDERS[order];
  const chooser = element("select", { ariaLabel: "Class", onchange: () => go(order, chooser.value) });
  const description = element("textarea", { rows: 2, ariaLabel: "Description", placeholder: "What belongs in this class", maxLength: 2000 });
  const tools = name ? [element("div", "toolbar", chooser, button("action", () => go(other[0], name), other[1]), renaming(name)), describing(name, description)] : [];
  const view = titled(listing(() => (name ? ask("find", { name, order: order === "class" ? "" : order }) : [])), name ?? "Classes", explanation, ...tools);
  const [haveNamesChanged, hasDescriptionChanged] = [changeDetector(), changeDetector()];

  function refresh(state) {
    const names = allClasses().map((each) => each.name);
    const now = name ? currentName(name) : names[0];
    if (now !== name) return location.replace(addressFor(order, now));
    if (haveNamesChanged(names)) chooser.replaceChildren(...names.map((each) => new Option(each, each, false, each === name)));
    if (hasDescriptionChanged(classCalled(name)?.description)) description.value = classCalled(name)?.description ?? "";
    view.refresh(state);
  }

  return { ...view, refresh };
}

export const TARGET_VIEWS = { class: (name) => classView("class", name), doubtful: (name) => classView("doubtful", name) };
