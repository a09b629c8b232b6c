// Text from a user or the server goes into the page only through textContent.

const byId = (id) => document.getElementById(id);
const audio = byId("audio");
const COLOURS = [[2, 2, 10], [60, 18, 110], [170, 50, 125], [250, 130, 95], [252, 250, 190]];
const LONGEST_PAUSE_SHOWN = 0.6; // seconds
const LOSSLESS = ["wav", "flac"]; // which, unlike the others, take any sample rate
const WIDEST_CANVAS = 4096;

let words = []; // of the speech shown: {start, end, button}
let spoken = null; // the request that gave it
let speaking = null; // aborts the request in progress

async function call(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  if (byId("key")) headers.Authorization = `Bearer ${byId("key").value.trim()}`;
  if (/[^ -~]/.test(headers.Authorization)) throw new Error("The key is wrong.");
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(path, { headers, signal, ...options }).catch(() => {
    throw new Error("The server does not answer. Check that it is still running.");
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Error("The key is wrong.");
  const refusal = await response.json().catch(() => null);
  throw new Error(refusal?.error?.message ?? `The server answered ${response.status}.`);
}

function report(status, error = "") {
  byId("status").textContent = status;
  byId("error").textContent = error;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const bytes = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

// The form

async function listSpeakers() {
  const { voices } = await (await call("v1/audio/voices")).json();
  const chosen = byId("speaker").value;
  const option = ({ id, name }) => new Option(name, id, false, id === chosen);
  byId("speaker").replaceChildren(...voices.map(option));
}

function showValues() {
  const pitch = byId("pitch").valueAsNumber;
  const shown = {
    pace: `${byId("pace").valueAsNumber.toFixed(2)}×`,
    pitch: `${pitch > 0 ? "+" : ""}${pitch} semitones`.replace("-", "−"),
  };
  for (const [id, text] of Object.entries(shown)) {
    byId(`${id}-shown`).textContent = text;
    byId(id).setAttribute("aria-valuetext", text);
  }
  const [count, most] = [[...byId("text").value].length, Number(byId("count").dataset.most)];
  byId("count").textContent = `${count.toLocaleString("en")} of ${most.toLocaleString("en")}`;
  byId("count").classList.toggle("alarm", count > most);
}

async function speak() {
  speaking?.abort();
  const { signal } = (speaking = new AbortController());
  const request = {
    input: byId("text").value,
    voice: byId("speaker").value,
    text_format: byId("text-format").value,
    speed: byId("pace").valueAsNumber,
    pitch: byId("pitch").valueAsNumber,
  };
  audio.pause();
  report("Working…");
  try {
    const speech = await (await call("preview", request, signal)).json();
    spoken = { ...request, sample_rate: speech.sample_rate };
    show(speech);
    report(`${speech.seconds.toFixed(1)} s of speech`);
    audio.play().catch(() => {}); // a browser that forbids this still has the play button
  } catch (error) {
    if (!signal.aborted) report("", error.message);
  }
}

async function download() {
  const format = byId("file-format").value;
  const request = { ...spoken, response_format: format };
  if (!LOSSLESS.includes(format)) request.sample_rate = spoken.sample_rate > 24000 ? 48000 : 24000;
  report("Working…");
  try {
    const response = await call("v1/audio/speech", request);
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download: `speech.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    report(`Downloaded speech.${format}`);
  } catch (error) {
    report("", error.message);
  }
}

// The spectrogram

const PALETTE = Array.from({ length: 256 }, (_, level) => {
  const place = (level / 256) * (COLOURS.length - 1);
  const [from, to] = COLOURS.slice(Math.floor(place));
  return [...from.map((value, channel) => value + (to[channel] - value) * (place % 1)), 255];
});

function slice({ levels, bands, seconds }, start, end) {
  const perSecond = levels.length / bands / seconds;
  const [first, last] = [start, end].map((time) => Math.round(time * perSecond));
  const width = Math.min(Math.max(last - first, 1), WIDEST_CANVAS);
  const picture = new ImageData(width, bands);
  for (let x = 0; x < width; x++) {
    const frame = first + Math.floor((x * (last - first)) / width);
    for (let band = 0; band < bands; band++) {
      const colour = PALETTE[levels[frame * bands + band] ?? 0];
      picture.data.set(colour, 4 * ((bands - 1 - band) * width + x));
    }
  }
  const canvas = element("canvas", { width, height: bands, ariaHidden: "true" });
  canvas.getContext("2d").putImageData(picture, 0, 0);
  const made = element("span", { className: "slice" }, canvas);
  made.style.setProperty("--seconds", end - start);
  return made;
}

function show(speech) {
  const mel = { ...speech, levels: bytes(speech.mel) };
  const pieces = [];
  words = speech.words.map(({ text, start, end }, index) => {
    const label = element("bdi", { textContent: text.trim() });
    const button = element("button", { className: "word", tabIndex: index ? -1 : 0 }, label);
    button.append(slice(mel, start, end));
    button.addEventListener("click", () => {
      focusWord(index);
      audio.currentTime = start;
      audio.play().catch(() => {});
    });
    pieces.push(button);
    const next = Math.min(speech.words[index + 1]?.start ?? end, end + LONGEST_PAUSE_SHOWN);
    if (next - end > 0.001) pieces.push(slice(mel, end, next));
    return { start, end, button };
  });
  byId("words").replaceChildren(...pieces);
  const notice = (textContent) => element("li", { textContent });
  byId("notices").replaceChildren(...speech.notices.map(notice));
  URL.revokeObjectURL(audio.src);
  audio.src = URL.createObjectURL(new Blob([bytes(speech.audio)], { type: "audio/wav" }));
  byId("result").hidden = false;
  byId("words").scrollTop = 0;
  byId("result").scrollIntoView({ block: "nearest" });
}

function lightUp() {
  const time = audio.currentTime + 0.001; // a seek may land just short of its word
  const box = byId("words");
  box.classList.toggle("playing", !audio.paused);
  for (const { start, end, button } of words) {
    button.classList.toggle("said", end <= time);
    if (time < start || end <= time) {
      button.removeAttribute("aria-current");
      continue;
    }
    button.style.setProperty("--through", (time - start) / (end - start));
    if (button.hasAttribute("aria-current")) continue;
    button.setAttribute("aria-current", "true");
    // Only the box scrolls, so the page stays where its reader put it.
    const top = button.offsetTop - box.scrollTop;
    if (top < 0 || top + button.offsetHeight > box.clientHeight) box.scrollTop += top - 4;
  }
}

let frame = 0;
function follow() {
  cancelAnimationFrame(frame);
  lightUp();
  if (!audio.paused) frame = requestAnimationFrame(follow);
}

// The words are one stop for Tab, however many they are.
function focusWord(chosen) {
  words.forEach(({ button }, index) => (button.tabIndex = index === chosen ? 0 : -1));
  words[chosen].button.focus();
}

byId("words").addEventListener("keydown", (event) => {
  const at = words.findIndex(({ button }) => button === event.target);
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: words.length - 1 }[event.key];
  if (!words[to] || event.altKey) return;
  event.preventDefault();
  focusWord(to);
});
for (const name of ["play", "pause", "seeking"]) audio.addEventListener(name, follow);
byId("download").addEventListener("click", download);
byId("form").addEventListener("input", showValues);
byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  speak();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  byId("form").requestSubmit();
});

const complain = (error) => report("", error.message);
showValues();
if (byId("key")) {
  byId("key").addEventListener("change", () => {
    report("");
    listSpeakers().catch(complain);
  });
} else {
  listSpeakers().catch(complain);
}
