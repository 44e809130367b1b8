// Playing an item's `sound`, which is an address. One plays at a time.
import { element } from "./dom.js";

const audio = document.body.appendChild(element("audio", { onended: stop, onerror: stop }));
let playing = null;
addEventListener("keydown", (event) => event.key === "Escape" && stop(), true);

export function stop() {
  audio.pause();
  playing?.node?.classList.remove("playing");
  playing = null;
}

/** Plays `sound`, or stops it if it is playing. Meanwhile `node` shows that it is. */
export function toggle(sound, node) {
  const wasPlaying = playing?.sound === sound;
  stop();
  if (wasPlaying || !sound) return;
  playing = { sound, node };
  node?.classList.add("playing");
  audio.src = sound;
  audio.play().catch(() => {}); // it is refused when another sound interrupts it
}

/** For the pointer only, since it stands in a tile that has the keyboard's focus. */
export function playMark(sound) {
  const mark = element("span", { className: "play", ariaHidden: true, title: "Play", ondblclick: (event) => event.stopPropagation() });
  mark.onclick = (event) => {
    event.stopPropagation();
    toggle(sound, mark);
  };
  return mark;
}

export function playButton({ sound, id }) {
  const made = element("button", { type: "button", className: "play", ariaLabel: `Play ${id}`, onclick: () => toggle(sound, made) });
  return made;
}

/** Makes all of a tile its sound's button. */
export function asPlayer(tile, { sound, id }) {
  const play = () => toggle(sound, tile.querySelector(".play"));
  Object.assign(tile, { role: "button", ariaLabel: `Play ${id}`, onclick: play });
  tile.onkeydown = (event) => {
    if (event.key !== " " && event.key !== "Enter") return;
    event.preventDefault();
    if (!event.repeat) play();
  };
}
