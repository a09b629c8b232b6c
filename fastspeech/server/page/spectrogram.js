// Pictures of slices of a part's mel spectrogram.

import { element } from "./dom.js";

const COLOURS = [[2, 2, 10], [60, 18, 110], [170, 50, 125], [250, 130, 95], [252, 250, 190]];
const WIDEST_CANVAS = 1024;
const PALETTE = Array.from({ length: 256 }, (_, level) => {
  const place = (level / 256) * (COLOURS.length - 1);
  const [from, to] = COLOURS.slice(Math.floor(place));
  return [...from.map((value, channel) => value + (to[channel] - value) * (place % 1)), 255];
});
const PIXELS = new Uint32Array(new Uint8ClampedArray(PALETTE.flat()).buffer);

/** Return an element that shows a part between two times, once `levels` has its mel's bytes. */
export function slice(part, levels, start, end) {
  const { bands } = part;
  const perSecond = part.mel.size / bands / part.seconds;
  const [first, last] = [start, end].map((time) => Math.round((time - part.start) * perSecond));
  const width = Math.min(Math.max(last - first, 1), WIDEST_CANVAS);
  const canvas = element("canvas", { width, height: bands, ariaHidden: "true" });
  levels.then((mel) => {
    const picture = new ImageData(width, bands);
    const pixels = new Uint32Array(picture.data.buffer);
    for (let x = 0; x < width; x++) {
      const frame = first + Math.floor((x * (last - first)) / width);
      for (let band = 0; band < bands; band++) {
        pixels[(bands - 1 - band) * width + x] = PIXELS[mel[frame * bands + band] ?? 0];
      }
    }
    canvas.getContext("2d").putImageData(picture, 0, 0);
  });
  const made = element("span", { className: "slice" }, canvas);
  made.style.setProperty("--seconds", end - start);
  return made;
}
