"""Writing speech as it is made, in memory that does not grow with its length."""

import json
import shutil
import tempfile
import wave
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import IO

import numpy as np

from fastspeech import files
from fastspeech.audio import MelSettings
from fastspeech.audio.io import limit
from fastspeech.audio.pitch import track_pitch
from fastspeech.audio.plot import PICTURE_SECONDS, save_spectrogram
from fastspeech.config.synthesis import check_output
from fastspeech.errors import TextError
from fastspeech.synthesis.speech import Speech
from fastspeech.synthesis.subtitles import Subtitles
from fastspeech.text.pauses import SENTENCE_ENDS

TIMINGS_VERSION = 1
_SUFFIXES = (".npy", ".json", ".srt", ".vtt", ".png")
_MOST_SAMPLES = 2**31 - 64  # a WAV file counts its bytes in 32 bits
_BLOCK = 4096  # frames
_FEWEST_PITCH_FRAMES = 8


def save(parts: Iterable[Speech], path: Path, settings: MelSettings) -> float:
    """Write `parts` end to end, and return the seconds. No file changes until all are whole."""
    check_output(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as renames, ExitStack() as opened:
        audio_path = renames.enter_context(files.replacing(path))
        npy, timings, srt, vtt, png = (
            renames.enter_context(files.replacing(_beside(path, suffix))) for suffix in _SUFFIXES
        )
        # These spools lie beside the output, since the system's temporary folder may be memory.
        mel, spoken, words, phones = (
            opened.enter_context(tempfile.TemporaryFile(dir=path.parent)) for _ in range(4)
        )
        subtitles = Subtitles(
            *(opened.enter_context(p.open("w", encoding="utf-8")) for p in (srt, vtt))
        )
        audio = opened.enter_context(wave.open(opened.enter_context(audio_path.open("wb")), "wb"))
        audio.setparams((1, 2, settings.sample_rate, 0, "NONE", ""))

        samples, pictured = 0, []
        for part in parts:
            start, samples = samples / settings.sample_rate, samples + len(part.audio)
            if samples > _MOST_SAMPLES:
                raise TextError(f"{path} would be over 4 GB, the most for WAV. Split the text.")
            audio.writeframesraw(np.round(limit(part.audio) * 32767).astype(np.int16).tobytes())
            mel.write(part.mel.T.astype("<f4").tobytes())
            _note_times(part.later_by(start), spoken, words, phones, subtitles)
            if start < PICTURE_SECONDS:
                pictured.append(part)

        subtitles.flush()
        _write_mel(npy, mel, settings.bands)
        _write_timings(timings, spoken, words, phones)
        _draw(png, pictured, samples / settings.sample_rate)
    return samples / settings.sample_rate


def _beside(path: Path, suffix: str) -> Path:
    if (other := path.with_suffix(suffix)).is_dir():  # found now, not after the others are renamed
        raise IsADirectoryError(f"{other} is a folder")
    return other


def _note_times(
    part: Speech, spoken: IO[bytes], words: IO[bytes], phones: IO[bytes], subtitles: Subtitles
) -> None:
    text = json.dumps(part.spoken, ensure_ascii=False)[1:-1]
    spoken.write(f"{' ' * bool(spoken.tell())}{text}".encode())
    for spool, tier in ((words, part.words), (phones, part.phones)):
        for timing in tier:
            entry = json.dumps(asdict(timing), ensure_ascii=False)
            spool.write(f"{',' * bool(spool.tell())}\n  {entry}".encode())
    closing = set(_sentence_ends(part))
    for piece in part.written:
        subtitles.add(piece, piece.end in closing)


def _sentence_ends(speech: Speech) -> Iterator[float]:
    """In seconds. `spoken` has the words in order, each with its pause straight after it."""
    place = 0
    for word in speech.words:
        place = speech.spoken.find(word.text, place) + len(word.text)
        if speech.spoken.startswith(SENTENCE_ENDS, place):
            yield word.end


def _write_mel(path: Path, spool: IO[bytes], bands: int) -> None:
    """From `[frames, bands]` to a .npy of `[bands, frames]`, a block at a time."""
    frames = spool.tell() // (4 * bands)
    spool.seek(0)
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (bands, frames)}
        np.lib.format.write_array_header_1_0(file, header)
        origin = file.tell()
        for first in range(0, frames, _BLOCK):
            block = np.frombuffer(spool.read(4 * bands * _BLOCK), "<f4").reshape(-1, bands)
            for band, values in enumerate(block.T):
                file.seek(origin + 4 * (band * frames + first))
                file.write(values.tobytes())


def _write_timings(path: Path, *spools: IO[bytes]) -> None:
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
        file.write(b"\n ]\n}\n")


def _draw(path: Path, parts: Sequence[Speech], seconds: float) -> None:
    speech = Speech.join(parts)
    settings = speech.settings
    frames = min(speech.mel.shape[1], int(PICTURE_SECONDS / settings.frame_seconds))
    audio = speech.audio[: frames * settings.hop]
    pitch = track_pitch(audio, settings) if frames >= _FEWEST_PITCH_FRAMES else None
    words = [(word.text, word.start, word.end) for word in speech.words]
    save_spectrogram(path, speech.mel[:, :frames], settings.frame_seconds, words, pitch, seconds)
