// Each class's share of all the items, corrected by the check.
import { element, fill } from "../shared/dom.js";
import { sharesTable } from "../shared/shares.js";
import { changeDetector, oneAtATime } from "./redraw.js";
import { ask, session } from "./session.js";
import { colourOf } from "./target/index.js";

const MOST_ROWS = 500;
let by = "";

/** The column that the shares on the page are split by, if any. */
export const sharesBy = () => by;

function tableOf(rows) {
  const table = sharesTable(rows.slice(0, MOST_ROWS), [by, "Class", "Share"].filter(Boolean), { colourOf });
  return [table, rows.length > MOST_ROWS && element("p", "note", "Finish writes the other rows too.")];
}

export function sharesPart() {
  const { columns } = session.about;
  const table = element("div", "shares-table");
  const isStale = changeDetector();

  const load = oneAtATime(async () => {
    fill(table, element("p", "note", "Working them out…"));
    await ask("shares", { by }).then((rows) => fill(table, tableOf(rows)), (error) => fill(table, element("p", "failure", error.message)));
  });

  const choices = [new Option("For all the items", ""), ...columns.map((name) => new Option(`By ${name}`, name, false, name === by))];
  const chooser = element("select", { ariaLabel: "Split by", hidden: !columns.length }, choices);
  chooser.onchange = () => {
    by = chooser.value;
    load();
  };
  const explanation = element("p", "explanation", "Of all the items. The guesses are corrected by how they fared in the check.");
  const node = element("section", { className: "offer", hidden: true }, element("div", "toolbar", element("h3", "", "Shares"), chooser), explanation, table);

  function refresh({ check, learned, revision }) {
    node.hidden = !check.result;
    if (check.result && learned === revision && isStale(learned)) load();
  }

  return { node, refresh };
}
