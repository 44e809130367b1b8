// Writing the results.
import { button, counted, element, fill } from "../shared/dom.js";
import { ask } from "./session.js";

const RESULTS = [
  ["The full sheet", "Every item with its label, confidence and status, beside your own columns.", { csv: "Write CSV", xlsx: "Write Excel" }],
  ["The report", "One page to keep or pass on: the map, the classes, and all that is left to check.", { report: "Write the report" }],
  ["The model", "Labels later data, with latentune classify. It is distilled from the labeller so that it holds none of your items, and a few of its answers may differ from those here.", { model: "Save the model" }],
];

function offer([title, explanation, buttons]) {
  const outcome = element("div", { role: "status" });
  let isBusy = false;
  async function write(result) {
    if (isBusy) return;
    isBusy = true;
    fill(outcome, "Writing…");
    try {
      const { path, command, isFile } = await ask("finish", { result });
      const download = isFile && element("a", { href: `download/${result}`, download: "" }, "Download a copy");
      fill(outcome, element("p", "", "Wrote ", element("b", "", path), ". ", download), element("p", "note", "From a terminal:"), element("code", "", command));
    } catch (error) {
      fill(outcome, element("p", "failure", error.message));
    }
    isBusy = false;
  }
  const toolbar = element("div", "toolbar", Object.entries(buttons).map(([result, words]) => button("action", () => write(result), words)));
  return element("section", "offer", element("h3", "", title), element("p", "explanation", explanation), toolbar, outcome);
}

export function finishView() {
  const saved = element("p", "explanation");
  const refresh = ({ labels, output }) => (saved.textContent = `${output} holds your ${counted(labels, "label")}. These are written beside it, and never replace a file.`);
  return { node: element("div", "", element("h2", "", "Finish"), saved, RESULTS.map(offer)), refresh };
}
