// Each class's share of all the items, corrected by the check.
import { element, fill, swatch } from "../shared/dom.js";
import { changeDetector, oneAtATime } from "./redraw.js";
import { ask, session } from "./session.js";
import { colourOf } from "./target/index.js";

const MOST_ROWS = 500;
let by = "";

/** The column that the shares on the page are split by, if any. */
export const sharesBy = () => by;

const exactly = (share) => `${(100 * share).toFixed(1)}%`;

function tableOf(rows) {
  const headings = [by, "Class", "Share", "95% interval"].filter(Boolean).map((text) => element("th", { scope: "col" }, text));
  function row(cells) {
    const [name, share, low, high] = cells.slice(-4);
    const texts = [[swatch(colourOf(name)), name], exactly(share), `${exactly(low)} to ${exactly(high)}`];
    return element("tr", "", [...cells.slice(0, -4), ...texts].map((text) => element("td", "", text)));
  }
  const table = element("table", "", element("thead", "", element("tr", "", headings)), element("tbody", "", rows.slice(0, MOST_ROWS).map(row)));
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
