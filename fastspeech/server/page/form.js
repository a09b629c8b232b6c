// The text and the choices: their labels, the list of speakers, and keeping them across a reload.

import { byId, setText } from "./dom.js";
import { Failure, ask, persist } from "./server.js";

const KEPT = ["text", "text-format", "pace", "pitch"];
const RECORDED = ""; // the value of the recording's entry among the speakers; no name is empty

let names = [];
let recordingName = null;

// The storage is the tab's own, and goes with it. A browser may forbid it, or have it full.
export function remember(name, value) {
  try {
    sessionStorage.setItem(name, JSON.stringify(value));
  } catch {
    setText("status", "This browser will not keep your text and choices across a reload.");
  }
}

export function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(name));
  } catch {
    return null;
  }
}

let chosenSpeaker = recall("speaker");

export const usesRecording = () => recordingName !== null && chosenSpeaker === RECORDED;

/** Return the fields of a request, or throw if the text cannot be sent. */
export function readForm() {
  const [count, most] = textLength();
  if (!byId("text").value.trim()) throw new Failure("empty", "Type a text first.");
  if (count > most) {
    const over = (count - most).toLocaleString("en");
    throw new Failure("long", `The text is too long by ${over} characters. Speak it in parts.`);
  }
  return {
    input: byId("text").value.toWellFormed(),
    voice: usesRecording() ? "" : byId("speaker").selectedOptions[0].dataset.name,
    text_format: byId("text-format").value,
    speed: byId("pace").valueAsNumber,
    pitch: byId("pitch").valueAsNumber,
  };
}

/** Offer a recording among the speakers under this name, or with null no longer. */
export function offerRecording(name, choose = false) {
  recordingName = name;
  if (choose) remember("speaker", (chosenSpeaker = RECORDED));
  showSpeakers();
}

let listing = null;

/** Fetch the speakers' names, trying until they come. `tell` gets what stands in the way. */
export async function listSpeakers(tell) {
  listing?.abort();
  const { signal } = (listing = new AbortController());
  try {
    const { voices } = await persist(() => ask("v1/audio/voices", null, signal), signal, tell);
    names = voices.map(({ id }) => id);
    showSpeakers();
  } catch (failure) {
    if (!signal.aborted) tell(failure.message);
  }
}

function showSpeakers() {
  const option = (label, value, name) => {
    const made = new Option(label, value, false, value === chosenSpeaker);
    made.dataset.name = name;
    return made;
  };
  // Until the list comes, the earlier choice stands, or else the server's default.
  const known = names.length || !chosenSpeaker ? names : [chosenSpeaker];
  const options = known.map((name) => option(name, name, name));
  if (!known.length) options.push(option("Default", "default", ""));
  if (recordingName !== null) options.push(option(recordingName, RECORDED, ""));
  byId("speaker").replaceChildren(...options);
}

function textLength() {
  const { value } = byId("text");
  const pairs = value.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0; // each counts as one
  return [value.length - pairs, Number(byId("count").dataset.most)];
}

function showValues() {
  const pitch = byId("pitch").valueAsNumber;
  const shown = {
    pace: `${byId("pace").valueAsNumber.toFixed(2)}×`,
    pitch: `${pitch > 0 ? "+" : ""}${pitch} semitones`.replace("-", "−"),
  };
  for (const [id, text] of Object.entries(shown)) {
    setText(`${id}-shown`, text);
    byId(id).setAttribute("aria-valuetext", text);
  }
  const [count, most] = textLength();
  setText("count", `${count.toLocaleString("en")} of ${most.toLocaleString("en")}`);
  byId("count").classList.toggle("alarm", count > most);
}

for (const id of KEPT) {
  byId(id).value = recall(id) ?? byId(id).value;
  byId(id).addEventListener("input", () => {
    remember(id, byId(id).value);
    showValues();
  });
}
byId("speaker").addEventListener("input", () => {
  remember("speaker", (chosenSpeaker = byId("speaker").value));
});
showSpeakers();
showValues();
