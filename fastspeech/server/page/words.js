// The words over their spectrogram. Only the blocks of words that are near the view have elements.

import { byId, element } from "./dom.js";
import { slice } from "./spectrogram.js";
import { indexAt } from "./speech.js";

const BLOCK_WORDS = 60;
const LONGEST_PAUSE_SHOWN = 0.6; // seconds
const MARGIN = 4; // pixels, for a focus ring

const box = byId("words");
let words = []; // {text, start, end, index, block, button}; a button exists while its block is shown
let blocks = new Map(); // by element: {node, parts, words, shown, near}
let last = null; // the block that takes new parts
let tabStop = 0; // the words are one stop for Tab, however many they are
let reached = -1; // the last word that has started
let following = true;
let scrolledTo = 0; // by us, so that any other value is the user's doing
let onChoose = () => {};

const nearView = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      const block = blocks.get(target);
      if (!block) continue;
      block.near = isIntersecting;
      if (isIntersecting) show(block);
      else release(block);
    }
  },
  { root: box, rootMargin: "100% 0px" },
);

/** Empty the view. `choose` is called with the start of a word that the user picks. */
export function resetWords(choose) {
  nearView.disconnect();
  box.replaceChildren();
  [words, blocks, last, tabStop, reached, onChoose] = [[], new Map(), null, 0, -1, choose];
  follow();
}

export function addWords(part) {
  if (!part.words.length) return;
  if (!last || last.words.length >= BLOCK_WORDS) {
    last = { node: element("div", { className: "block" }), parts: [], words: [], shown: false };
    blocks.set(last.node, last);
    box.append(last.node);
    nearView.observe(last.node);
  }
  for (const word of part.words) {
    Object.assign(word, { index: words.length, block: last });
    words.push(word);
    last.words.push(word);
  }
  last.parts.push(part);
  if (last.shown) last.node.append(...elementsOf(part));
  else if (blocks.size === 1) show(last);
  else last.node.style.height = `${last.words.length * heightOfAWord()}px`;
}

/** Mark the words that are said by this time and the one being said, and keep that one in view. */
export function lightUp(time, playing) {
  noticeScrolling();
  box.classList.toggle("playing", playing);
  const [before, now] = [reached, (reached = indexAt(words, time + 0.001))];
  const [from, to] = [Math.max(Math.min(before, now), 0), Math.max(before, now)];
  if (now !== before && following) reveal(words[now]);
  for (const word of words.slice(from, to + 1)) if (word.button) mark(word, time + 0.001);
}

/** Have the view follow the speech again. */
export function follow() {
  [following, scrolledTo] = [true, box.scrollTop];
  byId("follow").hidden = true;
  reveal(words[reached]);
}

function mark({ button, start, end }, time) {
  button.classList.toggle("said", end <= time);
  button.ariaCurrent = start <= time && time < end ? "true" : null;
  if (button.ariaCurrent) button.style.setProperty("--through", (time - start) / (end - start));
}

function elementsOf(part) {
  const levels = part.mel.arrayBuffer().then((buffer) => new Uint8Array(buffer));
  return part.words.flatMap((word, place) => {
    const { text, start, end, index } = word;
    const properties = {
      className: index < reached ? "word said" : "word",
      tabIndex: index === tabStop ? 0 : -1,
      onclick: () => choose(word),
    };
    const label = element("bdi", { textContent: text.trim() });
    word.button = element("button", properties, label, slice(part, levels, start, end));
    const next = part.words[place + 1]?.start ?? part.start + part.seconds;
    const pause = Math.min(next - end, LONGEST_PAUSE_SHOWN);
    return pause > 0.001 ? [word.button, slice(part, levels, end, end + pause)] : [word.button];
  });
}

function heightOfAWord() {
  const [first] = blocks.values();
  return (first.height ??= first.node.offsetHeight) / first.words.length;
}

function show(block) {
  if (block.shown) return;
  noticeScrolling();
  const { node } = block;
  const [height, above] = [node.offsetHeight, node.offsetTop + node.offsetHeight <= box.scrollTop];
  const top = box.scrollTop;
  block.shown = true;
  node.replaceChildren(...block.parts.flatMap(elementsOf));
  node.style.height = "";
  scrollTo(top + (above ? node.offsetHeight - height : 0)); // its height was only an estimate
}

function release(block) {
  if (!block.shown || block.near || block === words[tabStop].block) return;
  block.node.style.height = `${block.node.getBoundingClientRect().height}px`;
  block.node.replaceChildren();
  block.shown = false;
  for (const word of block.words) word.button = null;
}

// Only the box scrolls, so the page stays where its reader put it.
function reveal(word) {
  if (!word) return;
  show(word.block);
  const { offsetTop, offsetHeight } = word.button;
  const top = offsetTop - box.scrollTop;
  if (top < 0 || top + offsetHeight > box.clientHeight) scrollTo(offsetTop - MARGIN);
}

function scrollTo(top) {
  if (top !== box.scrollTop) box.scrollTop = top; // or it would halt a scroll that is under way
  scrolledTo = box.scrollTop;
}

function noticeScrolling() {
  if (Math.abs(box.scrollTop - scrolledTo) < 2) return;
  following = false;
  byId("follow").hidden = false;
}

function focus(word) {
  const before = words[tabStop];
  before.button.tabIndex = -1;
  tabStop = word.index;
  show(word.block);
  word.button.tabIndex = 0;
  word.button.focus();
  if (before.block !== word.block) release(before.block);
}

function choose(word) {
  focus(word);
  onChoose(word.start);
}

box.addEventListener("scroll", noticeScrolling);
box.addEventListener("keydown", (event) => {
  const ends = { Home: 0, End: words.length - 1 };
  const word = words[{ ArrowLeft: tabStop - 1, ArrowRight: tabStop + 1, ...ends }[event.key]];
  if (!word || event.altKey) return;
  event.preventDefault();
  focus(word);
});
byId("follow").addEventListener("click", () => {
  byId("play").focus({ preventScroll: true }); // this button is about to go
  follow();
});
