// What has happened to the items since the last sitting.
import { button, counted, element, fill, number, withCode } from "../shared/dom.js";
import { canChange, findAddress, label, say } from "./actions.js";
import { listing } from "./lists.js";
import { changeDetector, refill } from "./redraw.js";
import { ask, change, session } from "./session.js";

const MOST_FOLDERS = 10;

function inWords({ moved, edited, relabelled, gone, returned, drawn, new: added }) {
  const are = (count) => `${counted(count, "item")} ${count === 1 ? "is" : "are"}`;
  return [
    added > 0 && `${are(added)} new.`,
    gone > 0 && `${are(gone)} gone. Any labels are kept, in case they return.`,
    returned > 0 && `${are(returned)} back, with what you had said.`,
    moved > 0 && `${are(moved)} under another name or number. Your labels have followed.`,
    edited > 0 && `${are(edited)} changed, under the same id.`,
    relabelled > 0 && `${are(relabelled)} labelled otherwise in your data, and so here too.`,
    drawn > 0 && `So that the check covers the new items, it has drawn ${number(drawn)} of them.`,
  ].filter(Boolean);
}

export function showBanner() {
  const banner = document.getElementById("news");
  const sentences = inWords(session.about.changes);
  const close = () => (refill(banner).hidden = true);
  const link = element("a", { href: "#changes", onclick: () => setTimeout(close) }, "See what changed");
  fill(banner, element("span", "", `Since last time: ${sentences.join(" ")} `, link), button("action", close, "Close")).hidden = !sentences.length;
}

let isDoubtClosed = false;

const hasDoubtChanged = changeDetector();

/** That her labels may be meant for another target. */
export function showDoubt({ doubt }) {
  const banner = document.getElementById("doubt");
  if (hasDoubtChanged(doubt)) fill(banner.firstChild, withCode(doubt));
  banner.hidden = !doubt || isDoubtClosed;
  banner.lastChild.onclick = () => (banner.hidden = isDoubtClosed = true);
}

/** A new folder's name is read as a label, though it may only name a batch. */
function newLabel([name, count]) {
  async function remove() {
    if (!canChange()) return;
    const items = await ask("find", { status: "new", name });
    await label([["", items]], { replace: items });
    refill(line, `The new items no longer have the label “${name}”.`);
  }
  const line = element("p", "toolbar question", `${counted(count, "new item")} came with the label “${name}”, which no other item has.`, button("action", remove, "It is not a label: take it away"));
  return line;
}

function missingPart({ listed, total, namesakes }) {
  if (!total) return [];
  const restore = () => canChange() && change("restore").then(() => say(`Gave ${counted(namesakes.length, "label")} back.`));
  const row = ({ id, label: name, note }) => element("tr", "", [id, name, note].map((text) => element("td", "", text)));
  const head = element("tr", "", ["Item", "Label", "Note"].map((text) => element("th", { scope: "col" }, text)));
  return [
    element("h3", "", `${counted(total, "missing item")} with your label or note`),
    element("p", "explanation", `Each gets it back when it returns, under any name. They are all listed in ${session.about.files.missing}.`),
    namesakes.length > 0 && element("p", "toolbar question", `${counted(namesakes.length, "new item")} took the name or number of a missing one, with other content.`, button("action", restore, "Only edited: give the labels back")),
    element("div", { className: "scrolling", tabIndex: 0 }, element("table", "", element("thead", "", head), element("tbody", "", listed.map(row)))),
  ];
}

export function changesView() {
  const { changes, newItems } = session.about;
  const missing = element("div", "");
  const list = listing(() => ask("find", { status: "new" }));
  const isStale = changeDetector();

  async function refresh(state) {
    list.refresh(state);
    if (isStale(state.missing, state.renames)) refill(missing, missingPart(await ask("missing")));
  }

  const added = newItems > 0 && [element("div", "toolbar", element("h3", "", `The ${counted(newItems, "item")} added last`), element("a", { href: findAddress({ status: "new" }) }, "Filter them")), list.node];
  const summary = element("p", "explanation", inWords(changes).join(" ") || "Nothing has changed since the last sitting.");
  return { node: element("div", "changes", element("h2", "", "What changed"), summary, changes.new_labels.slice(0, MOST_FOLDERS).map(newLabel), missing, added), refresh, items: list.items };
}
