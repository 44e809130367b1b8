// The classes: their names, keys and colours, and which of them a typed text means.
import { session, unsavedLabels } from "../session.js";

const KEYS = "1234567890";
const NO_COLOUR = "#b4b8c0";

const placeOf = ({ key }) => (key ? KEYS.indexOf(key) : KEYS.length);

/** Those with a key by their keys, and the rest by name. Some may still be on their way to the server. */
export function allClasses() {
  const known = session.state.classes;
  const fresh = new Set(unsavedLabels().map(([name]) => name).filter((name) => name && !classCalled(currentName(name))));
  const all = [...known, ...[...fresh].map((name) => ({ name, colour: NO_COLOUR, given: 0, size: 0 }))];
  return all.sort((a, b) => placeOf(a) - placeOf(b) || a.name.localeCompare(b.name, undefined, { numeric: true }));
}

export const classCalled = (name) => session.state.classes.find((each) => each.name === name);

export const colourOf = (name) => classCalled(name)?.colour ?? NO_COLOUR;

/** What has become of a class that was renamed or merged since an address or a list was made. */
export function currentName(name) {
  const { renames } = session.state;
  const latest = renames.findLastIndex(([, old]) => old === name);
  return classCalled(name) || latest < 0 ? name : renames.slice(latest).reduce((now, [, old, renamed]) => (now === old ? renamed : now), name);
}

/** As the server reads a name. */
export const tidied = (text) => text.trim().replace(/\s+/g, " ").normalize();

/** First the class of just that name, which may be a new one, and then those whose name or description has the text. */
export function matching(typed) {
  const wanted = typed.toLowerCase();
  const rank = ({ name, description = "" }) => {
    const own = name.toLowerCase();
    return [name === typed, own === wanted, own.startsWith(wanted), own.includes(wanted), description.toLowerCase().includes(wanted)].indexOf(true);
  };
  const found = allClasses().filter((each) => rank(each) >= 0).sort((a, b) => rank(a) - rank(b));
  const made = { name: typed, isNew: true };
  if (found[0]?.name === typed) return found;
  return found[0]?.name.toLowerCase() === wanted ? [...found, made] : [made, ...found];
}
