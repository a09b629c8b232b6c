// Playing a speech's parts end to end as they come, from any time in them.

import { indexAt } from "./speech.js";

const QUEUED_SECONDS = 5; // a hidden tab's timers may fire only once a second
const LEAD_SECONDS = 0.03; // a part that is queued for the past would lose its start
const IDLE_MILLISECONDS = 3000; // after which the audio device may sleep
const FULL_SCALE = 32767;

export class Player {
  #context = null;
  #run = null; // while playing: {queue, index, offset, until, filling}
  #time = 0; // where playback last was, or waits
  #idle = 0; // a timer

  /** `sampleRate` is the voice's, at which parts join sample to sample. */
  constructor(speech, sampleRate, onChange) {
    Object.assign(this, { speech, sampleRate, onChange });
  }

  get playing() {
    return this.#run !== null;
  }

  /** The time in the speech that is being heard. */
  get position() {
    const now = this.#context?.currentTime;
    const heard = this.#run?.queue.findLast(({ when }) => when <= now);
    return heard ? Math.min(heard.from + now - heard.when, heard.to) : this.#time;
  }

  /** Whether all that there will be has been played. */
  get finished() {
    return this.speech.complete && this.position >= this.speech.seconds - 0.001;
  }

  /** Start at a time. A browser lets sound start only during a click or a key press. */
  play(time = this.finished ? 0 : this.position) {
    this.pause(time);
    const index = Math.max(indexAt(this.speech.parts, time), 0);
    const offset = time - (this.speech.parts[index]?.start ?? 0);
    this.#run = { queue: [], index, offset, until: 0, filling: false };
    this.#context ??= new AudioContext({ sampleRate: this.sampleRate, latencyHint: "playback" });
    if (navigator.audioSession) navigator.audioSession.type = "playback"; // on a muted iPhone too
    clearTimeout(this.#idle);
    this.#context.resume();
    this.fill();
  }

  pause(time = this.position) {
    for (const { source } of this.#run?.queue ?? []) source.stop();
    [this.#time, this.#run] = [time, null];
    clearTimeout(this.#idle);
    this.#idle = setTimeout(() => this.#context?.suspend(), IDLE_MILLISECONDS);
  }

  close() {
    this.pause();
    clearTimeout(this.#idle);
    this.#context?.close();
  }

  /** Queue the parts that are due soon. Call it often, and when a part comes. */
  async fill() {
    const [run, context, { parts, sampleRate }] = [this.#run, this.#context, this.speech];
    if (!run || run.filling) return;
    run.filling = true;
    while (parts[run.index] && run.until - context.currentTime < QUEUED_SECONDS) {
      const part = parts[run.index++];
      const skipped = Math.round(run.offset * sampleRate);
      const samples = new Int16Array(await part.audio.slice(2 * skipped).arrayBuffer());
      if (run !== this.#run) return;
      if (samples.length) this.#queue(run, samples, part.start + skipped / sampleRate);
      run.offset = 0;
    }
    run.filling = false;
    if (this.finished) this.pause();
  }

  #queue(run, samples, from) {
    const [context, { sampleRate }] = [this.#context, this.speech];
    const buffer = new AudioBuffer({ length: samples.length, sampleRate });
    const channel = buffer.getChannelData(0);
    for (let index = 0; index < samples.length; index++) channel[index] = samples[index] / FULL_SCALE;
    const source = new AudioBufferSourceNode(context, { buffer });
    const soonest = Math.ceil((context.currentTime + LEAD_SECONDS) * sampleRate) / sampleRate;
    const when = Math.max(run.until, soonest);
    const entry = { source, when, from, to: from + buffer.duration };
    source.onended = () => {
      if (run !== this.#run) return;
      run.queue.splice(run.queue.indexOf(entry), 1);
      this.#time = entry.to;
      this.onChange();
    };
    source.connect(context.destination);
    source.start(when);
    run.queue.push(entry);
    run.until = when + buffer.duration;
  }
}
