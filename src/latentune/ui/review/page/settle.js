// Several coders: how well they agreed, and the items on which they did not.
import { counted, element, fill, number, percent } from "../shared/dom.js";
import { findAddress } from "./actions.js";
import { Loop } from "./loop.js";
import { changeDetector } from "./redraw.js";
import { session } from "./session.js";
import { WORDS } from "./target/index.js";

const exactly = (value) => (value === null ? "not defined" : value.toFixed(2));

function agreementOf(agreement) {
  const { names, items, disputed, by_class: byClass } = agreement.coders;
  if (!items) return [element("p", "explanation", `No item is labelled in two of ${names.join(", ")}, so there is no agreement to measure.`)];
  const [key, name] = names.length === 2 ? ["kappa", WORDS.kappa] : ["alpha", "Krippendorff's alpha"];
  const interval = agreement.coders[`${key}_interval`];
  const agreed = `The coders agreed on ${number(items - disputed)} of ${counted(items, "item")} (${percent(1 - disputed / items)}). What you settle changes neither that nor their files.`;
  const each = Object.entries(byClass).filter(([, own]) => own[key] !== null).sort(([, a], [, b]) => a[key] - b[key]);
  return [
    element("p", "figure", `${name} `, element("b", "", exactly(agreement[key])), interval && ` 95% interval ${interval.map(exactly).join(" to ")}`),
    element("p", "note", agreed),
    each.length > 0 && element("details", "note", element("summary", "", `By ${WORDS.one}, the lowest first`), each.map(([label, own]) => `${label} ${exactly(own[key])}`).join(" · ")),
  ];
}

export function settleView() {
  const { agreement } = session.about;
  const loop = new Loop(({ unsettled }) => unsettled.map((item) => ({ item })), { isSettling: true });
  const left = element("small", "");
  const hasChanged = changeDetector();

  function refresh(state) {
    loop.refresh(state);
    if (hasChanged(state.unsettled.length)) fill(left, `${number(state.unsettled.length)} of ${number(agreement.coders.disputed)} to settle · `, element("a", { href: findAddress({ status: "disputed" }) }, "See them all"));
  }

  return { node: element("div", "settle", element("div", "toolbar", element("h2", "", "Disagreements"), left), agreementOf(agreement), loop.node), refresh, items: loop };
}
