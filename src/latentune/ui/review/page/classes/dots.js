// The map's colours. An item of several classes has that of its rarest, which says the most about it.
import { legendButtons } from "../../shared/map.js";
import { session } from "../session.js";
import { namesIn } from "../target/words.js";
import { classCalled, colourOf } from "./classes.js";

const sizeOf = (name) => classCalled(name)?.size ?? 0;

/** `legend(light)` gives nodes that call it with a test of a dot's place, or null. They change when the `key` does. */
export function dotsOf({ labels }, latest) {
  const names = labels.map((label) => namesIn(label).sort((a, b) => sizeOf(a) - sizeOf(b))[0] ?? "");
  const classes = session.state.classes.map(({ name, colour }) => [name, colour]);
  const has = (lit) => (place) => namesIn(latest().labels[place]).includes(classes[lit][0]);
  return { colours: names.map(colourOf), names, key: classes, legend: (light) => legendButtons(classes, (lit) => light(lit < 0 ? null : has(lit))) };
}
