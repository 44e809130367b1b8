// The line to the server: its latest state, and the changes that it has not yet said are on disk.
const PAUSE = 1500;
const LONGEST_CLICK = 600;
const LOST = "The server is not answering. If it has stopped, run the same command again and open its new address.";
/** These are her own words, so they are tried until they are saved: a disk may be cleared, or a file closed. */
const NEVER_DROPPED = ["label", "skip", "flag", "note", "describe"];

/** Sends `change` events. `about` is what never changes, and `trouble` says why nothing can be saved, if so. */
export const session = Object.assign(new EventTarget(), { about: null, state: null, unsaved: [], trouble: "" });
let isLost = false;
let refusal = "";

const pause = () => new Promise((done) => setTimeout(done, PAUSE));

function announce() {
  session.trouble = isLost ? LOST : refusal;
  session.dispatchEvent(new Event("change"));
}

// An answer waits for the end of a click, which would be lost if its button were redrawn half way.
let click = null;
addEventListener("pointerdown", () => {
  click = new Promise((done) => {
    addEventListener("pointerup", () => setTimeout(done), { once: true });
    setTimeout(done, LONGEST_CLICK);
  });
});

async function fetched(route, options) {
  const response = await fetch(route, options).catch(() => null);
  if (!response || [403, 503].includes(response.status)) throw new Error(LOST);
  const answer = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  await click;
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

export const ask = (route, body = {}) => fetched(route, { method: "POST", body: JSON.stringify(body) });

/** Answers may overtake one another. */
function adopt(state) {
  const held = session.state;
  if (!held || (state.revision >= held.revision && state.learned >= held.learned)) session.state = state;
}

export async function watch() {
  for (;;) {
    try {
      session.about ??= await ask("about");
      adopt(await fetched(`state?after=${encodeURIComponent(isLost ? "" : (session.state?.version ?? ""))}`));
      isLost = false;
    } catch {
      isLost = true;
    }
    announce();
    if (isLost) await pause();
  }
}

/** In order. */
async function send() {
  while (session.unsaved.length) {
    const { route, body, resolve, reject } = session.unsaved[0];
    try {
      const answer = await ask(route, body);
      adopt(answer.state);
      resolve(answer);
    } catch (error) {
      if (NEVER_DROPPED.includes(route) && error.status !== 400) {
        refusal = error.message;
        announce();
        await pause();
        continue;
      }
      reject(error);
    }
    refusal = "";
    session.unsaved.shift();
    announce();
  }
}

/** Resolves with the server's answer once the change is on disk. By default its names are those now on the page. */
export function change(route, body = {}) {
  return new Promise((resolve, reject) => {
    const sent = { revision: session.state.revision, ...body };
    if (session.unsaved.push({ route, body: sent, resolve, reject }) === 1) send();
    announce();
  });
}

/** Pairs of a label and its items. */
export const unsavedLabels = () => session.unsaved.flatMap(({ body }) => body.labels ?? []);

addEventListener("beforeunload", (event) => session.unsaved.length && event.preventDefault());
