// Taking a recording from a file or the microphone, and having the server measure its speaker.

import { byId, clock, setText } from "./dom.js";
import { offerRecording, recall, remember } from "./form.js";
import { Failure, ask, persist } from "./server.js";

const MICROPHONE_SECONDS = 30;
// A browser's filters for calls change the timbre, and the server removes noise itself.
const UNFILTERED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const MICROPHONE_TROUBLE = {
  NotAllowedError: "The browser did not allow the microphone. Allow it, or choose a file.",
  NotFoundError: "There is no microphone. Connect one, or choose a file.",
};

class Recording {
  notices = [];

  /** After a reload there is no `file`, but only the `speaker` that was measured on it. */
  constructor(name, file, speaker = null) {
    Object.assign(this, { name, file, speaker });
  }

  async measure(signal) {
    const { measured_speaker, notices } = await ask("recording", this.file, signal);
    [this.speaker, this.notices] = [measured_speaker, notices];
    if (this === current) keep(this);
  }
}

let current = null;
let working = null; // aborts the recording or the measuring that is in progress
let recorder = null;

export const currentRecording = () => current;

/** Discard a recording that is being made or measured. */
export function cancelRecording() {
  if (!working) return;
  working.abort();
  working = null;
  tell("");
}

function tell(status, error = "") {
  setText("recording-status", status);
  setText("recording-error", error);
}

function keep(recording, choose = false) {
  current = recording;
  remember("recording", recording && { name: recording.name, speaker: recording.speaker });
  offerRecording(recording?.name ?? null, choose);
  byId("forget").hidden = !recording;
}

/** Measure the file that `source` resolves to, and make its speaker the chosen one. */
async function adopt(name, source) {
  cancelRecording();
  const { signal } = (working = new AbortController());
  try {
    const recording = new Recording(name, await source(signal));
    signal.throwIfAborted();
    const report = (trouble) => tell("Listening to the recording…", trouble);
    report("");
    await persist(() => recording.measure(signal), signal, report);
    keep(recording, true);
    tell([`Ready. Speak now uses the voice of “${name}”.`, ...recording.notices].join(" "));
  } catch (failure) {
    if (!signal.aborted) tell("", failure.message);
  }
  if (!signal.aborted) working = null;
}

async function fromFile(file) {
  const most = Number(byId("recording").dataset.most);
  if (file.size > most) {
    throw new Failure("large", `The recording has over ${most / 1e6} MB. Trim or compress it.`);
  }
  // A copy, since the file may be moved before a restarted server needs it again.
  const content = await file.arrayBuffer().catch(() => {
    throw new Failure("unreadable", "The file cannot be read. Choose it again.");
  });
  return new Blob([content]);
}

async function fromMicrophone(signal) {
  if (!navigator.mediaDevices) {
    const why = "A browser offers the microphone only on localhost or over HTTPS.";
    throw new Failure("microphone", `${why} Choose a file instead.`);
  }
  const media = await navigator.mediaDevices.getUserMedia({ audio: UNFILTERED }).catch((error) => {
    const unknown = "The microphone cannot be opened. Close what is using it, or choose a file.";
    throw new Failure("microphone", MICROPHONE_TROUBLE[error.name] ?? unknown);
  });
  let timer = 0;
  try {
    signal.throwIfAborted();
    const [chunks, began, own] = [[], performance.now(), (recorder = new MediaRecorder(media))];
    const tick = () => {
      const seconds = (performance.now() - began) / 1000;
      setText("record", `Finish (${clock(seconds)})`);
      if (seconds >= MICROPHONE_SECONDS) own.stop();
    };
    timer = setInterval(tick, 250);
    tick();
    tell("Recording. Talk for about 15 seconds, and then press Finish.");
    byId("record").classList.add("live");
    signal.addEventListener("abort", () => own.stop());
    own.ondataavailable = ({ data }) => chunks.push(data);
    await new Promise((resolve) => {
      own.onstop = resolve;
      own.start();
    });
    return new Blob(chunks);
  } finally {
    clearInterval(timer);
    for (const track of media.getTracks()) track.stop();
    recorder = null;
    setText("record", "Record");
    byId("record").classList.remove("live");
  }
}

/** Connect the controls, if the voice can clone. `silence` is called before the microphone opens. */
export function setUpRecording(silence) {
  if (!byId("recording")) return;
  const kept = recall("recording");
  if (kept) keep(new Recording(kept.name, null, kept.speaker));
  byId("choose").addEventListener("click", () => byId("file").click());
  byId("file").addEventListener("change", () => {
    const [file] = byId("file").files;
    byId("file").value = ""; // so that the same file can be chosen again
    if (file) adopt(file.name, () => fromFile(file));
  });
  byId("record").addEventListener("click", () => {
    if (recorder) return recorder.stop();
    silence();
    adopt("My recording", fromMicrophone);
  });
  byId("forget").addEventListener("click", () => {
    cancelRecording();
    byId("choose").focus();
    keep(null);
    tell("The recording is forgotten.");
  });
}
