// The table of shares, or of means, each with its interval.
import { element, swatch } from "./dom.js";

const exactly = (share) => `${(100 * share).toFixed(1)}%`;

function drawn(ends, least, most) {
  const made = element("span", "interval");
  for (const [name, value] of Object.entries(ends)) made.style.setProperty(`--${name}`, `${(100 * (value - least)) / (most - least || 1)}%`);
  return made;
}

/**
 * Each of the `rows` ends in a name, a share, and the two ends of its interval, which may be null. The `headings` are
 * those of the cells up to the share. `written` gives a share's text.
 */
export function sharesTable(rows, headings, { colourOf, written = exactly } = {}) {
  const values = [0, ...rows.flatMap((cells) => cells.slice(-3))];
  const [least, most] = [Math.min(...values), Math.max(...values)];
  function row(cells) {
    const [name, value, low, high] = cells.slice(-4);
    const interval = low === null ? ["unknown", ""] : [`${written(low)} to ${written(high)}`, rows.length > 1 && drawn({ value, low, high }, least, most)];
    const texts = [...cells.slice(0, -4), [colourOf && swatch(colourOf(name)), name], written(value), ...interval];
    return element("tr", "", texts.map((text) => element("td", "", text)));
  }
  const head = [...headings.map((text) => element("th", { scope: "col" }, text)), element("th", { scope: "col", colSpan: 2 }, "95% interval")];
  return element("table", "with-intervals", element("thead", "", element("tr", "", head)), element("tbody", "", rows.map(row)));
}
