// Finding items by text, phrase, class, status or column. The address holds the query, so Back returns to it.
import { counted, element } from "../shared/dom.js";
import { findAddress } from "./actions.js";
import { listing } from "./lists.js";
import { changeDetector } from "./redraw.js";
import { ask, session } from "./session.js";
import { currentName } from "./target/index.js";

const STATUSES = {
  "": "Any status", unlabelled: "No label of mine", labelled: "My labels", sure: "Sure", unsure: "Unsure", novel: "Novel", suspect: "Suspect",
  checked: "Checked", skipped: "Skipped", flagged: "Flagged", noted: "With a note", new: "Added last",
};
const TESTS = ["is", "contains", "at least", "at most", "is empty"];

const options = (pairs) => pairs.map(([value, words]) => new Option(words, value));
const named = (names, any) => options([["", any], ...names.map((name) => [name, name])]);

export function findView(argument) {
  const wanted = new URLSearchParams(argument);
  const { columns } = session.about;
  const box = (name, ariaLabel, placeholder) => element("input", { type: "text", name, ariaLabel, placeholder, maxLength: 500, autocomplete: "off" });
  const menu = (name, ariaLabel, choices) => element("select", { name, ariaLabel, onchange: () => form.requestSubmit() }, choices);
  const fields = {
    text: box("text", "Text", "Text in an id, a cell or a note"),
    phrase: box("phrase", "Phrase", "A phrase, by its meaning"),
    name: menu("name", "Class", []),
    status: menu("status", "Status", options(Object.entries(STATUSES))),
    column: menu("column", "Column", named(columns, "Any column")),
    test: menu("test", "Test", options(TESTS.map((test) => [test, test]))),
    value: box("value", "Value", "Value"),
  };
  const byWords = element("div", "toolbar", fields.text, fields.phrase, element("button", "action", "Find"));
  const byColumn = element("div", { className: "toolbar", hidden: !columns.length }, fields.column, fields.test, fields.value);
  const form = element("form", { className: "finding", role: "search", onsubmit: submit }, byWords, element("div", "toolbar", fields.name, fields.status), byColumn);
  const outcome = element("p", { className: "note", role: "status" });
  const haveClassesChanged = changeDetector();

  const query = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));

  function onLoad(items) {
    const advice = query().phrase ? "The best matches come first, and none is certain: select those that fit." : "To label them all, select all and choose a label.";
    outcome.textContent = items.length ? `Found ${counted(items.length, "item")}. ${advice}` : "";
  }

  const list = listing(() => ask("find", query()), { onLoad });

  function submit(event) {
    event.preventDefault();
    history.replaceState(null, "", findAddress(query()));
    outcome.textContent = "Looking…";
    list.load();
    if (!document.activeElement.matches("select")) form.closest("main").focus();
  }

  function showClasses({ classes }) {
    const names = classes.map(({ name }) => name);
    if (!haveClassesChanged(names)) return;
    const chosen = currentName(fields.name.options.length ? fields.name.value : (wanted.get("name") ?? ""));
    fields.name.replaceChildren(...named(names.toSorted(), "Any class"));
    fields.name.value = names.includes(chosen) ? chosen : "";
  }

  function refresh(state) {
    fields.phrase.hidden = !state.takesPhrases;
    showClasses(state);
    list.refresh(state);
  }

  for (const [name, value] of wanted) if (name in fields) fields[name].value = value;
  return { node: element("div", "", element("h2", "", "Find"), form, outcome, list.node), refresh, items: list.items, start: wanted.size ? null : fields.text };
}
