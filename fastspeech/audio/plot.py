"""Pictures of spectrograms, drawn with Pillow."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

PICTURE_SECONDS = 60  # the most that a picture of speech shows

_QUIETEST_MEL, _LOUDEST_MEL = -11.0, 1.5  # log-mel
_COLOURS = np.array([(2, 2, 10), (60, 18, 110), (170, 50, 125), (250, 130, 95), (252, 250, 190)])
_INK, _GRID, _CURVE = "#222222", "#dddddd", "#1668b8"
_ROW_SECONDS = 8
# In pixels. A row is a line of words, the spectrogram, the pitch and a time axis.
_PIXELS_PER_SECOND = 240
_LEFT_MARGIN, _RIGHT_MARGIN = 64, 20
_WORDS_HEIGHT = 40
_MEL_HEIGHT = 200
_PITCH_HEIGHT = 110
_AXIS_HEIGHT = 32
_ROW_HEIGHT = _WORDS_HEIGHT + _MEL_HEIGHT + _PITCH_HEIGHT + _AXIS_HEIGHT
_NOTE_HEIGHT = 24
_PANEL_WIDTH = 680  # of each of several spectrograms side by side

Labels = Sequence[tuple[str, float, float]]  # text, start and end


def side_by_side(mels: Mapping[str, np.ndarray], frame_seconds: float) -> np.ndarray:
    """Draw `[bands, frames]` log-mels under their titles, as `[height, width, 3]` pixels."""
    step = _PANEL_WIDTH + _RIGHT_MARGIN
    picture = Image.new(
        "RGB", (len(mels) * step + _RIGHT_MARGIN, _ROW_HEIGHT - _PITCH_HEIGHT), "white"
    )
    draw = ImageDraw.Draw(picture)
    for column, (title, mel) in enumerate(mels.items()):
        left, seconds = _RIGHT_MARGIN + column * step, mel.shape[1] * frame_seconds
        picture.paste(mel_image(mel, (_PANEL_WIDTH, _MEL_HEIGHT)), (left, _WORDS_HEIGHT))
        draw.text((left + _PANEL_WIDTH / 2, _WORDS_HEIGHT - 8), title, _INK, _font(), "ms")
        for second in range(0, math.ceil(seconds), math.ceil(seconds / 12)):
            _draw_tick(
                draw, left + second / seconds * _PANEL_WIDTH, _WORDS_HEIGHT + _MEL_HEIGHT, second
            )
    return np.array(picture)


@cache
def _font() -> ImageFont.FreeTypeFont:
    """Return the bundled font. Pillow's own has no accented, Greek or Cyrillic letters."""
    return ImageFont.truetype(Path(__file__).with_name("fonts") / "DejaVuSans.ttf", 13)


def save_spectrogram(
    path: Path,
    mel: np.ndarray,
    frame_seconds: float,
    words: Labels,
    pitch: np.ndarray | None = None,
    whole_seconds: float = 0.0,
) -> None:
    """Save a PNG of a `[bands, frames]` log-mel under its words, in rows of a few seconds.

    `pitch` is `[frames]` in hertz, 0 where unvoiced. A note says if the speech, of `whole_seconds`,
    goes on past the picture.
    """
    whole_seconds = max(whole_seconds, mel.shape[1] * frame_seconds)
    mel = mel[:, : int(PICTURE_SECONDS / frame_seconds)]
    seconds = mel.shape[1] * frame_seconds
    strip = _strip(mel, frame_seconds, words)
    ticks = _draw_pitch(strip, np.zeros(0) if pitch is None else pitch, frame_seconds)

    rows = math.ceil(seconds / _ROW_SECONDS)
    width, cut = math.ceil(strip.width / rows), whole_seconds > PICTURE_SECONDS
    # Rows end between words, so that no label is cut in two.
    edges = [0, *(_word_edge(words, row * width) for row in range(1, rows)), strip.width]
    widest = max(b - a for a, b in pairwise(edges))
    height = rows * _ROW_HEIGHT + (_NOTE_HEIGHT if cut else 0)
    picture = Image.new("RGB", (_LEFT_MARGIN + widest + _RIGHT_MARGIN, height), "white")
    draw = ImageDraw.Draw(picture)
    for row, (left, right) in enumerate(pairwise(edges)):
        picture.paste(strip.crop((left, 0, right, _ROW_HEIGHT)), (_LEFT_MARGIN, row * _ROW_HEIGHT))
        for y, label in [(_WORDS_HEIGHT + _MEL_HEIGHT / 2, "mel"), *ticks]:
            draw.text((_LEFT_MARGIN - 6, row * _ROW_HEIGHT + y), label, _INK, _font(), "rm")
        for second in range(math.ceil(left / _PIXELS_PER_SECOND), right // _PIXELS_PER_SECOND + 1):
            x = _LEFT_MARGIN + second * _PIXELS_PER_SECOND - left
            _draw_tick(draw, x, (row + 1) * _ROW_HEIGHT - _AXIS_HEIGHT, second)
    if cut:
        note = f"The first {seconds:.0f} of {whole_seconds:.0f} seconds. The .json has every word."
        draw.text((_LEFT_MARGIN, rows * _ROW_HEIGHT), note, _INK, _font())
    picture.save(path, "PNG", compress_level=1)


def _word_edge(words: Labels, x: int) -> int:
    """Return the start of the word nearest to pixel `x`, or `x` if none is within a second."""
    starts = (round(start * _PIXELS_PER_SECOND) for _, start, _ in words)
    near = (edge for edge in starts if abs(edge - x) < _PIXELS_PER_SECOND)
    return min(near, key=lambda edge: abs(edge - x), default=x)


def _draw_tick(draw: ImageDraw.ImageDraw, x: float, y: float, second: int) -> None:
    draw.line((x, y, x, y + 4), _INK)
    draw.text((x, y + 6), f"{second} s", _INK, _font(), "ma")


def mel_image(mel: np.ndarray, size: tuple[int, int] | None = None) -> Image.Image:
    """Colour a `[bands, frames]` log-mel, on a scale that is common to all pictures.

    The image has a pixel for each value, unless `size` gives its width and height.
    """
    level = (np.nan_to_num(mel[::-1]) - _QUIETEST_MEL) / (_LOUDEST_MEL - _QUIETEST_MEL)
    image = Image.fromarray((level.clip(0, 1) * 255).astype(np.uint8))
    if size:
        image = image.resize(size, Image.Resampling.BILINEAR)
    stops = np.linspace(0, 255, len(_COLOURS))
    palette = np.stack([np.interp(np.arange(256), stops, channel) for channel in _COLOURS.T], 1)
    image.putpalette(palette.astype(np.uint8).tobytes())
    return image


def _strip(mel: np.ndarray, frame_seconds: float, words: Labels) -> Image.Image:
    """Draw the whole spectrogram as one row, with its words over it."""
    width = max(round(mel.shape[1] * frame_seconds * _PIXELS_PER_SECOND), 1)
    strip = Image.new("RGB", (width, _ROW_HEIGHT), "white")
    strip.paste(mel_image(mel, (width, _MEL_HEIGHT)), (0, _WORDS_HEIGHT))

    draw, last_label_end = ImageDraw.Draw(strip, "RGBA"), -math.inf
    draw.line((0, _ROW_HEIGHT - _AXIS_HEIGHT, width, _ROW_HEIGHT - _AXIS_HEIGHT), _INK)
    for text, start, end in words:
        left, right = start * _PIXELS_PER_SECOND, end * _PIXELS_PER_SECOND
        if left >= width:
            break
        for x in (left, right):
            draw.line((x, _WORDS_HEIGHT, x, _WORDS_HEIGHT + _MEL_HEIGHT), (255, 255, 255, 130))
            draw.line((x, _WORDS_HEIGHT + _MEL_HEIGHT, x, _ROW_HEIGHT - _AXIS_HEIGHT - 1), _GRID)
        middle, half = (left + right) / 2, draw.textlength(text, _font()) / 2
        crowded = middle - half < last_label_end + 3  # then the label goes a line higher
        draw.text((middle, _WORDS_HEIGHT - (22 if crowded else 6)), text, _INK, _font(), "ms")
        last_label_end = last_label_end if crowded else middle + half
    return strip


def _draw_pitch(
    strip: Image.Image, pitch: np.ndarray, frame_seconds: float
) -> list[tuple[float, str]]:
    """Draw the pitch on a scale of octaves, and return the heights and labels of its grid."""
    voiced = np.flatnonzero(pitch)
    if not len(voiced):
        return []
    lowest, highest = np.log2(np.percentile(pitch[voiced], [1, 99]))
    middle, span = (lowest + highest) / 2, max(1.2 * (highest - lowest), 1.0)

    def height(octaves: np.ndarray) -> np.ndarray:
        depth = 0.5 - np.clip((octaves - middle) / span, -0.48, 0.48)
        return _WORDS_HEIGHT + _MEL_HEIGHT + _PITCH_HEIGHT * depth

    draw, grid = ImageDraw.Draw(strip), np.round(2 ** (middle + span * np.array([-0.3, 0, 0.3])))
    ticks = [(float(y), f"{hz:.0f} Hz") for y, hz in zip(height(np.log2(grid)), grid, strict=True)]
    for y, _ in ticks:
        draw.line((0, y, strip.width, y), _GRID)
    for run in np.split(voiced, np.flatnonzero(np.diff(voiced) > 1) + 1):
        points = np.stack(
            [(run + 0.5) * frame_seconds * _PIXELS_PER_SECOND, height(np.log2(pitch[run]))]
        )
        draw.line(points.T.flatten().tolist(), _CURVE, 2, "curve")
    return ticks
