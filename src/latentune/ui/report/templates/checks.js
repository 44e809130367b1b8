// The table of items to check: sorted, filtered and copied.
import { badge, breakable, button, counted, element, fill, number, percent } from "../../shared/dom.js";
import { oneTabStop } from "../../shared/focus.js";
import { playButton } from "../../shared/player.js";
import { details, picture } from "../../shared/tiles.js";
import { copy } from "./clipboard.js";
import { contents, itemOf, modelOf } from "./contents.js";

const ROWS_AT_ONCE = 100;
const FORMULA = /^'*(?![+-]\d+(\.\d+)?$)[=+\-@]/;
const WRITTEN = { status: badge, confidence: percent, novelty: (value) => value.toFixed(2) };
const plain = (value) => (typeof value === "string" ? breakable(value) : value.toLocaleString("en", { maximumSignificantDigits: 12 }));
const collator = new Intl.Collator("en", { numeric: true });

/** As a spreadsheet takes it from the clipboard, with no cell that it would run. */
function pasteable(value) {
  if (typeof value !== "string") return value ?? "";
  const text = FORMULA.test(value) ? `'${value}` : value;
  return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function startChecks(node) {
  const model = modelOf(node);
  const headings = [...node.querySelectorAll("th[data-column]")];
  const columns = headings.map((heading) => heading.dataset.column);
  const all = contents.checks[model].map(([item, ...cells]) => ({ item, ...Object.fromEntries(columns.map((name, place) => [name, cells[place]])) }));
  const [status, search, body, count, more, shown] = ["select", "input", "tbody", "output", ".more", ".shown"].map((part) => node.querySelector(part));
  let matching = all;

  function show(row) {
    const item = row.item === null ? { id: row.id, status: row.status } : itemOf(row.item, model);
    fill(shown, details(item), row.item === null && element("p", "note", "To stay small, the page holds only the first items of this table."));
  }

  function line(row) {
    const item = row.item === null ? {} : itemOf(row.item, model);
    const id = button("link", () => show(row), item.picture && picture(item.picture), row.id);
    id.onfocus = id.onclick;
    const cells = [element("div", "named", item.sound && playButton(item), id, item.text && element("small", "words", item.text)), ...columns.slice(1).map((name) => row[name] !== null && (WRITTEN[name] ?? plain)(row[name]))];
    return element("tr", "", cells.map((cell) => element("td", "", cell)));
  }

  function extend() {
    body.append(...matching.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE).map(line));
    more.hidden = body.rows.length === matching.length;
  }

  function filter() {
    const sought = search.value.trim().toLowerCase();
    const mentions = (row) => [row.id, row.given, row.predicted].some((text) => `${text ?? ""}`.toLowerCase().includes(sought));
    matching = all.filter((row) => (!status.value || row.status === status.value) && mentions(row));
    count.value = `${number(matching.length)} of ${counted(all.length, "item")}`;
    fill(body);
    extend();
  }

  function sortBy(heading) {
    const name = heading.dataset.column;
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const each of headings) each.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    all.sort((a, b) => sign * (typeof a[name] === "string" ? collator.compare(a[name], b[name]) : a[name] - b[name]));
    filter();
  }

  for (const heading of headings) heading.firstChild.onclick = () => sortBy(heading);
  status.onchange = search.oninput = filter;
  more.onclick = () => {
    const next = body.rows.length;
    extend();
    body.rows[next].querySelector(".link").focus(); // the button may be gone
  };
  oneTabStop(body, "button");
  node.querySelector(".copy").onclick = () => {
    const lines = [columns, ...matching.map((row) => columns.map((name) => pasteable(row[name])))];
    const copied = copy(lines.map((cells) => cells.join("\t")).join("\n"));
    count.value = copied ? `Copied ${counted(matching.length, "row")}` : "The browser refused to copy";
  };
  filter();
  show(all[0]);
}
