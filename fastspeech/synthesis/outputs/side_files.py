"""The mel, timings, subtitles and picture of speech, in memory that does not grow with it."""

import json
import shutil
import tempfile
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

from fastspeech.audio import MelSettings
from fastspeech.audio.features.pitch import track_pitch
from fastspeech.audio.plot import PICTURE_SECONDS, save_spectrogram
from fastspeech.synthesis.outputs.subtitles import Subtitles
from fastspeech.synthesis.speech import Speech
from fastspeech.text.pauses import SENTENCE_ENDS

TIMINGS_VERSION = 1
_BLOCK = 4096  # frames
_MIN_PITCH_FRAMES = 8
_TO_JSON = json.JSONEncoder(ensure_ascii=False).encode


def with_side_files(
    parts: Iterable[Speech], paths: Mapping[str, Path], settings: MelSettings
) -> Generator[Speech, None, None]:
    """Yield `parts`, and finish the side files after the last. `paths` has them by suffix."""
    with ExitStack() as opened:
        # These spools lie beside the output, since the system's temporary folder may be memory.
        spoken, words, phones = (
            opened.enter_context(tempfile.TemporaryFile(dir=paths[".npy"].parent)) for _ in range(3)
        )
        mel = opened.enter_context(paths[".npy"].open("wb"))
        _write_mel_header(mel, settings.bands, 0)
        subtitles = Subtitles(
            *(opened.enter_context(paths[s].open("w", encoding="utf-8")) for s in (".srt", ".vtt"))
        )
        samples, frames, pictured = 0, 0, []
        for part in parts:
            start, samples = samples / settings.sample_rate, samples + len(part.audio)
            frames += part.mel.shape[1]
            for first in range(0, part.mel.shape[1], _BLOCK):
                mel.write(part.mel[:, first : first + _BLOCK].T.astype("<f4").tobytes())
            _note_times(part.later_by(start), spoken, words, phones, subtitles)
            if start < PICTURE_SECONDS:
                pictured.append(part)
            yield part

        subtitles.flush()
        _write_mel_header(mel, settings.bands, frames)
        _write_timings(paths[".json"], spoken, words, phones)
        _draw(paths[".png"], pictured, samples / settings.sample_rate)


def _note_times(
    part: Speech, spoken: IO[bytes], words: IO[bytes], phones: IO[bytes], subtitles: Subtitles
) -> None:
    text = _TO_JSON(part.spoken)[1:-1]
    spoken.write((f" {text}" if text and spoken.tell() else text).encode())
    for spool, tier in ((words, part.words), (phones, part.phones)):
        if entries := ",\n  ".join(_TO_JSON(vars(timing)) for timing in tier):
            spool.write(f"{',' if spool.tell() else ''}\n  {entries}".encode())
    closing = set(_sentence_ends(part))
    for piece in part.written:
        subtitles.add(piece, piece.end in closing)


def _sentence_ends(speech: Speech) -> Iterator[float]:
    """Yield the time at which each sentence ends, found by its punctuation in `spoken`."""
    place = 0
    for word in speech.words:
        place = speech.spoken.find(word.text, place) + len(word.text)
        if speech.spoken.startswith(SENTENCE_ENDS, place):
            yield word.end


def _write_mel_header(file: IO[bytes], bands: int, frames: int) -> None:
    """Start a `[bands, frames]` .npy in Fortran order, to which frames can then be appended.

    NumPy pads the header, so the final one has the size of the first.
    """
    file.seek(0)
    header = {"descr": "<f4", "fortran_order": True, "shape": (bands, frames)}
    np.lib.format.write_array_header_1_0(file, header)


def _write_timings(path: Path, *spools: IO[bytes]) -> None:
    """Write the timings' JSON up to its last key, which `seal` adds."""
    between = (
        f'{{\n "version": {TIMINGS_VERSION},\n "spoken": "',
        '",\n "words": [',
        '\n ],\n "phones": [',
    )
    with path.open("wb") as file:
        for text, spool in zip(between, spools, strict=True):
            file.write(text.encode())
            spool.seek(0)
            shutil.copyfileobj(spool, file)
        file.write(b"\n ]")


def _draw(path: Path, parts: Sequence[Speech], seconds: float) -> None:
    speech = Speech.join(parts) if len(parts) > 1 else parts[0]
    settings = speech.settings
    frames = min(speech.mel.shape[1], int(PICTURE_SECONDS / settings.frame_seconds))
    audio = speech.audio[: frames * settings.hop]
    pitch = track_pitch(audio, settings, hum_is_out=True) if frames >= _MIN_PITCH_FRAMES else None
    words = [(word.text, word.start, word.end) for word in speech.words]
    save_spectrogram(path, speech.mel[:, :frames], settings.frame_seconds, words, pitch, seconds)
