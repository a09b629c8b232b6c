// Calling the server, and saying in plain words what went wrong.

import { byId } from "./dom.js";

const RETRY_MILLISECONDS = [500, 1000, 2000, 4000];
const SILENCE_MILLISECONDS = 60_000; // after which an open connection counts as cut
const PASSING = {
  unreachable: "The server does not answer. Check that it is still running.",
  cut: "The connection to the server was cut.",
  request_timeout: "The connection to the server is too slow.",
  rate_limit_exceeded: "The server is busy.",
  shutting_down: "The server is stopping.",
};
// These replace messages that name the API's fields, by the error's code or by its field.
const REWORDED = {
  audio_too_long: "A sentence is longer than this server allows. Shorten it, or raise the pace.",
  speed: "The text's markup slows it down too much. Raise its rate, or the pace.",
};
const FORMAT_HINT = /set text_format=.*/;

/** A failure whose message is for the user. A `passing` one may go away with no change. */
export class Failure extends Error {
  constructor(code, message = PASSING[code]) {
    super(message);
    Object.assign(this, { code, passing: code in PASSING });
  }
}

function refusal({ code, param, message }) {
  if (code in PASSING) return new Failure(code);
  const reworded = message.replace(FORMAT_HINT, "choose another format under “Read as”.");
  return new Failure(code, REWORDED[code] ?? REWORDED[param] ?? reworded);
}

function keyFailure() {
  byId("key-form").hidden = false;
  const given = byId("key").value.trim();
  return new Failure("key", given ? "The key is wrong." : "This server needs a key. Enter it above.");
}

/** Return the response to a request, which is a POST if it has a body: a Blob, or fields. */
async function send(path, body, signal) {
  const key = byId("key").value.trim();
  if (/[^ -~]/.test(key)) throw keyFailure();
  const options = { signal, headers: key ? { Authorization: `Bearer ${key}` } : {} };
  if (body) {
    const isFile = body instanceof Blob;
    options.headers["Content-Type"] = isFile ? "application/octet-stream" : "application/json";
    Object.assign(options, { method: "POST", body: isFile ? body : JSON.stringify(body) });
  }
  const response = await fetch(path, options).catch(() => {
    throw new Failure("unreachable");
  });
  if (response.ok) return response;
  if (response.status === 401) throw keyFailure();
  const { error } = (await response.json().catch(() => null)) ?? {};
  if (error?.message) throw refusal(error);
  // What has no such message comes from a proxy.
  if (response.status >= 500) throw new Failure("unreachable");
  throw new Failure("refused", `Something on the way to the server refused (${response.status}).`);
}

const cut = () => Promise.reject(new Failure("cut"));

/** Return the JSON that the server answers. */
export const ask = async (path, body, signal) => (await send(path, body, signal)).json().catch(cut);

/** Yield each line of a streamed answer, up to the one whose type is "end". */
export async function* stream(path, body, signal) {
  const stalled = new AbortController();
  const watch = () => setTimeout(() => stalled.abort(), SILENCE_MILLISECONDS);
  let timer = watch();
  try {
    const response = await send(path, body, AbortSignal.any([signal, stalled.signal]));
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", ended = false; ; ) {
      const { value, done } = await reader.read().catch(cut);
      if (done) return ended || (await cut());
      clearTimeout(timer);
      timer = watch();
      const lines = value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      for (const line of lines.map((text) => JSON.parse(text))) {
        signal.throwIfAborted();
        if (line.type === "error") throw refusal(line.error);
        ended = line.type === "end";
        yield line;
      }
    }
  } finally {
    clearTimeout(timer);
    stalled.abort();
  }
}

/** Call `attempt` until it succeeds, waiting after a passing failure or for another key.

`tell` gets each failure's message, and "" on success. Any other failure is thrown. */
export async function persist(attempt, signal, tell) {
  for (let failures = 0; ; failures++) {
    try {
      const result = await attempt();
      tell("");
      return result;
    } catch (failure) {
      signal.throwIfAborted();
      if (!failure.passing && failure.code !== "key") throw failure;
      tell(failure.passing ? `${failure.message} Trying again…` : failure.message);
      const wait = RETRY_MILLISECONDS[failures] ?? RETRY_MILLISECONDS.at(-1);
      await new Promise((resolve) => {
        if (failure.passing) setTimeout(resolve, wait);
        else byId("key-form").addEventListener("key", resolve, { once: true, signal });
        signal.addEventListener("abort", resolve, { once: true });
      });
      signal.throwIfAborted();
    }
  }
}

const keyEntered = () => byId("key-form").dispatchEvent(new Event("key"));
byId("key").addEventListener("change", keyEntered);
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  keyEntered();
});
