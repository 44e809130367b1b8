// Writing the results.
import { button, counted, element, fill, withCode } from "../shared/dom.js";
import { capitalised } from "./actions.js";
import { ask, session } from "./session.js";
import { sharesBy } from "./shares.js";
import { WORDS } from "./target/index.js";

const SHARES = WORDS.shares.title.toLowerCase();
const RESULTS = [
  ["The full sheet", `Every item with ${WORDS.sheet}, and your flags and notes, beside your own columns.`, { csv: "Write CSV", xlsx: "Write Excel" }],
  [`The ${SHARES}`, `${WORDS.shares.about}, with its 95% interval, as under Check.`, { shares: `Write the ${SHARES}` }],
  ["The report", "One page to keep or pass on: the map, the results, and all that is left to check.", { report: "Write the report" }],
  ["The model", "Labels later data, with latentune classify. It is distilled from the labeller so that it holds none of your items, and a few of its answers may differ from those here.", { model: "Save the model" }],
];

/** So that no line ends inside a flag. */
const inWords = (command) => command.split(/( )/).map((word) => (word === " " ? word : element("span", "unbroken", word)));

function offer([title, explanation, buttons]) {
  const outcome = element("div", { role: "status" });
  let isBusy = false;
  async function write(result) {
    if (isBusy) return;
    isBusy = true;
    fill(outcome, "Writing…");
    try {
      if (session.unsaved.length) throw new Error("Your last changes are not saved yet, so the file would lack them.");
      const { path, command, isFile, notices } = await ask("finish", { result, by: sharesBy() });
      const download = isFile && element("a", { href: `download/${result}`, download: "" }, "Download a copy");
      const remarks = notices.map((notice) => element("p", "note", withCode(capitalised(notice.replace(`${path}: `, "")))));
      const hasMarks = "csv" in buttons && session.state.marks.flagged + session.state.marks.noted > 0;
      fill(outcome, element("p", "", "Wrote ", element("b", "", path), ". ", download), remarks, element("p", "note", `From a terminal${hasMarks ? ", without the flags and notes" : ""}:`), element("code", "command", inWords(command)));
    } catch (error) {
      fill(outcome, element("p", "failure", withCode(error.message)));
    }
    isBusy = false;
  }
  const toolbar = element("div", "toolbar", Object.entries(buttons).map(([result, words]) => button("action", () => write(result), words)));
  return element("section", "offer", element("h3", "", title), element("p", "explanation", explanation), toolbar, outcome);
}

export function finishView() {
  const saved = element("p", "explanation");
  const refresh = ({ labels }) => (saved.textContent = `${session.about.output} holds your ${counted(labels, "label")}. These are written beside it, and never replace a file.`);
  return { node: element("div", "", element("h2", "", "Finish"), saved, RESULTS.map(offer)), refresh };
}
