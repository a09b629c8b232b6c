// One text's speech: the parts that have come, and the fetching of more a little ahead of playback.

import { Failure, persist, stream } from "./server.js";

const AHEAD_SECONDS = 15;
const WAV_HEADER_BYTES = 44;
const NAME_LETTERS = 40;

function bytes(base64) {
  const letters = atob(base64);
  const decoded = new Uint8Array(letters.length);
  for (let index = 0; index < letters.length; index++) decoded[index] = letters.charCodeAt(index);
  return decoded;
}

/** Return the index of the last item that starts at or before `time`, or -1. */
export function indexAt(items, time) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].start <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export class Speech {
  parts = []; // {start, seconds, audio, mel, bands, words}; a Blob can leave the tab's memory
  notices = new Set();
  sampleRate = 0;
  ahead = AHEAD_SECONDS;
  hasPieces = false; // whether it is known that one request did not bring it all
  #samples = 0;
  #next = [0, 0]; // where the server is to go on, or null at the end
  #emptyWav = null;
  #fetching = null; // aborts the request in progress

  /** `recording` is null, or has the speaker. `on` has the callbacks part, trouble and failure. */
  constructor(request, recording, on) {
    Object.assign(this, { request, recording, on });
  }

  get seconds() {
    return this.#samples && this.#samples / this.sampleRate;
  }

  get complete() {
    return this.#next === null;
  }

  /** Fetch pieces until they reach far enough past the time that `position` returns. */
  async fetchAhead(position) {
    const wanted = () => !this.complete && this.seconds - position() < this.ahead;
    if (this.#fetching || !wanted()) return;
    const { signal } = (this.#fetching = new AbortController());
    try {
      while (wanted()) await persist(() => this.#fetchPiece(signal), signal, this.on.trouble);
    } catch (failure) {
      if (!signal.aborted) this.on.failure(failure);
    }
    if (!signal.aborted) this.#fetching = null;
  }

  /** Drop the request in progress, which ends the server's work on it. */
  stop() {
    this.#fetching?.abort();
    this.#fetching = null;
    this.ahead = AHEAD_SECONDS;
    this.hasPieces ||= !this.complete;
  }

  /** Return a WAV file of the very samples that the player has, named after the first words. */
  file() {
    const header = this.#emptyWav.slice(0, WAV_HEADER_BYTES);
    const sizes = new DataView(header.buffer);
    for (const place of [4, 40]) { // of the whole file, and of its samples
      sizes.setUint32(place, sizes.getUint32(place, true) + 2 * this.#samples, true);
    }
    const opening = this.parts.slice(0, NAME_LETTERS).flatMap((part) => part.words);
    const said = opening.map((word) => word.text).join("").toLowerCase().replace(/['’]/g, "");
    let name = "";
    for (const word of said.match(/[\p{L}\p{M}\p{N}]{1,40}/gu) ?? ["speech"]) {
      if (name && name.length + word.length >= NAME_LETTERS) break;
      name += name ? `-${word}` : word;
    }
    const audio = this.parts.map((part) => part.audio);
    const tag = this.#emptyWav.slice(WAV_HEADER_BYTES);
    return new File([header, ...audio, tag], `${name}.wav`, { type: "audio/wav" });
  }

  async #fetchPiece(signal) {
    if (this.complete) return; // the connection was cut just after the last line
    const measured_speaker = this.recording?.speaker;
    const request = { ...this.request, measured_speaker, start: this.#next };
    try {
      for await (const line of stream("preview", request, signal)) this.#take(line);
    } catch (failure) {
      if (failure.code !== "unknown_recording" || !this.recording.file) throw failure;
      await this.recording.measure(signal); // the server has restarted
    }
  }

  #take(line) {
    if (line.type === "start") {
      if (this.sampleRate && line.sample_rate !== this.sampleRate) {
        throw new Failure("another_voice", "The server now has another voice. Press Speak again.");
      }
      [this.sampleRate, this.#emptyWav] = [line.sample_rate, bytes(line.empty_wav)];
      this.on.trouble("");
      return;
    }
    this.#next = line.next;
    if (line.type === "end") {
      this.hasPieces ||= !this.complete;
      return;
    }
    const [audio, mel] = [line.audio, line.mel].map((base64) => new Blob([bytes(base64)]));
    const [start, seconds] = [this.seconds, audio.size / 2 / this.sampleRate];
    const words = line.words.map((word) => ({
      text: word.text,
      start: start + word.start,
      end: start + word.end,
    }));
    this.parts.push({ start, seconds, audio, mel, bands: line.bands, words });
    this.#samples += audio.size / 2;
    for (const notice of line.notices) this.notices.add(notice);
    this.on.part(this.parts.at(-1));
  }
}
