// The page's entry: Speak, Stop, and the controls of the speech.

import { byId, clock, element, setText } from "./dom.js";
import { listSpeakers, readForm, usesRecording } from "./form.js";
import { Player } from "./player.js";
import { cancelRecording, currentRecording, setUpRecording } from "./recording.js";
import { Speech } from "./speech.js";
import { addWords, follow, lightUp, resetWords } from "./words.js";

const TICK_MILLISECONDS = 250;
const DOWNLOAD_MILLISECONDS = 60_000; // for the browser to open the file's URL in

let speech = null;
let player = null;
let fetching = false; // whether more of the speech may be asked for; Stop and a failure end that
let frame = 0;

// The speech's trouble comes first. The list of speakers may have its own at the same time.
const troubles = { speech: "", speakers: "" };
const complain = (source) => (message) => {
  troubles[source] = message;
  setText("error", troubles.speech || troubles.speakers);
};

function speak() {
  let request;
  try {
    request = readForm();
  } catch (failure) {
    return complain("speech")(failure.message);
  }
  speech?.stop();
  player?.close();
  byId("result").hidden = true;
  byId("notices").replaceChildren();
  resetWords(play);
  const on = { part: takePart, trouble: complain("speech"), failure: fail };
  speech = new Speech(request, usesRecording() ? currentRecording() : null, on);
  player = new Player(speech, Number(byId("result").dataset.rate), update);
  play();
  listSpeakers(complain("speakers")); // a server that has restarted may have others
}

function takePart(part) {
  player.fill();
  const first = byId("result").hidden;
  byId("result").hidden = false;
  addWords(part);
  const notices = [...speech.notices].slice(byId("notices").children.length);
  byId("notices").append(...notices.map((textContent) => element("li", { textContent })));
  if (first) byId("transport").scrollIntoView({ block: "nearest" });
  update();
}

function fail(failure) {
  fetching = false;
  complain("speech")(failure.message);
  update();
}

function play(time) {
  resumeFetching();
  player.play(time);
  lightUp(player.position, true);
  follow();
  update();
}

function resumeFetching() {
  if (!fetching || speech.complete || !speech.parts.length) complain("speech")("");
  fetching = true;
}

function stop() {
  if (!speech) return;
  if (fetching) complain("speech")("");
  fetching = false;
  speech.stop();
  player.pause();
  update();
}

function download() {
  const file = speech.file();
  const href = URL.createObjectURL(file);
  element("a", { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MILLISECONDS);
}

function status(starved) {
  if (player.finished) return "Finished";
  if (!player.playing) return fetching ? "Paused" : troubles.speech ? "" : "Stopped";
  return starved ? "Working…" : "Speaking";
}

/** Keep the sound and the fetching going, and bring the controls up to date. */
function update() {
  if (!speech) return;
  const starved = player.position >= speech.seconds - 0.001;
  if (starved && !fetching) player.pause();
  player.fill();
  if (fetching) speech.fetchAhead(() => player.position);
  const length = `${clock(speech.seconds)}${speech.complete ? "" : "+"}`;
  setText("status", status(starved));
  setText("play", player.playing ? "Pause" : "Play");
  setText("time", `${clock(player.position)} / ${length}`);
  setText("partial-length", clock(speech.seconds));
  Object.assign(byId("seek"), { max: speech.seconds, value: player.position });
  byId("seek").ariaValueText = clock(player.position);
  byId("stop").disabled = !player.playing && (!fetching || speech.complete);
  byId("partial").hidden = speech.complete || !speech.hasPieces;
  byId("rest").disabled = fetching && speech.ahead === Infinity;
  animate();
}

function animate() {
  cancelAnimationFrame(frame);
  lightUp(player.position, player.playing);
  if (player.playing) frame = requestAnimationFrame(animate);
}

function seek(time) {
  const bounded = Math.min(Math.max(time, 0), speech.seconds);
  if (player.playing) return play(bounded);
  player.pause(bounded);
  update();
  follow();
}

byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  speak();
});
byId("stop").addEventListener("click", () => {
  byId("speak").focus({ preventScroll: true }); // this button is about to be disabled
  stop();
});
byId("play").addEventListener("click", () => {
  if (!player.playing) return play();
  player.pause();
  update();
});
byId("seek").addEventListener("input", () => seek(byId("seek").valueAsNumber));
byId("download").addEventListener("click", download);
byId("rest").addEventListener("click", () => {
  resumeFetching();
  speech.ahead = Infinity;
  update();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing) {
    stop();
    cancelRecording();
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    speak();
  }
});
addEventListener("pagehide", () => {
  stop();
  cancelRecording();
});

setInterval(update, TICK_MILLISECONDS);
setUpRecording(stop);
// A page that opens with the key's field showing need not complain that it is empty.
listSpeakers((message) => {
  const expected = byId("key-form").dataset.expected && !byId("key").value;
  complain("speakers")(expected ? "" : message);
});
