"""A careless reading of the demo's first sentences, and its split."""

import textwrap
from dataclasses import replace
from types import SimpleNamespace

import av
import numpy as np
import pytest

from fastspeech.audio import read_recording
from fastspeech.audio.decoding import blocks
from fastspeech.cli import main
from fastspeech.common import files
from fastspeech.segmentation import run
from fastspeech.segmentation.cuts import read_cuts

from ..helpers import read_metadata

RATE = 16_000
INTRODUCTION, UNREAD, UNWRITTEN, RETAKEN, MISREAD = 0, 7, 12, 17, 22


def tune(seconds):
    time = np.arange(RATE // 2) / RATE
    pitches = 220 * 2 ** (np.random.default_rng(0).integers(12, size=2 * seconds) / 12)
    notes = [sum(np.sin(2 * np.pi * n * f * time) / n for n in (1, 1.5, 2, 3)) for f in pitches]
    return np.concatenate([0.1 * note * np.exp(-3 * time) for note in notes])


def write_m4a(path, samples):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("aac", RATE, layout="mono", bit_rate=48_000)
        frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "fltp", "mono")
        frame.sample_rate = RATE
        file.mux([*stream.encode(frame), *stream.encode(None)])


@pytest.fixture(scope="session")
def reading(tmp_path_factory):
    """`spans` has the last take of each sentence that was both written and read as written."""
    demo, dice = files.bundled("data/demo"), np.random.default_rng(0)
    rows = read_metadata(demo)
    texts = [row[1] for row in rows]
    sounds, spans, written = [tune(4)], {}, []
    for number, (name, text, _) in enumerate(rows[:28]):
        for _ in range({UNREAD: 0, RETAKEN: 2}.get(number, 1)):
            sounds.append(dice.normal(0, 3e-4, round(RATE * dice.uniform(0.25, 0.9))))
            start = sum(map(len, sounds)) / RATE
            sounds.append(read_recording(demo / "wavs" / f"{name}.ogg", RATE).samples / 2)
            spans[text] = start, start + len(sounds[-1]) / RATE
        if number in (INTRODUCTION, UNWRITTEN, MISREAD):
            del spans[text]
        if number == MISREAD:
            text = " ".join([*text.split()[:3], "marvellous", *text.split()[4:]])
        if number not in (INTRODUCTION, UNWRITTEN):
            written.append(text)
    folder, samples = tmp_path_factory.mktemp("reading"), np.concatenate(sounds)
    write_m4a(folder / "chapter 1.m4a", samples)
    (folder / "book.txt").write_text(textwrap.fill(" ".join(written), break_on_hyphens=False))
    return SimpleNamespace(
        audio=folder / "chapter 1.m4a",
        script=folder / "book.txt",
        samples=np.concatenate(list(blocks(folder / "chapter 1.m4a"))),
        spans=spans,
        written=written,
        unread=texts[UNREAD],
        other_text=" ".join(texts[100:128]),
        tune=tune,
    )


@pytest.fixture(scope="session")
def split_folder(reading, tmp_path_factory):
    """Tests only read it."""
    out = tmp_path_factory.mktemp("split") / "clips"
    assert main(["split", f"data.path={reading.audio}", f"out={out}"]) == 0
    return out


@pytest.fixture
def known_cuts(split_folder, monkeypatch):
    """Matching gives what it gave for `split_folder`, and takes no time. Lists its calls."""
    cuts = [
        p for name in ("segments", "left_out") for p in read_cuts(split_folder / f"{name}.jsonl")
    ]
    calls = []

    def find_cuts(digests, *_):
        calls.append(source := next(iter(digests)))
        return [replace(cut, id="", source=str(source.audio)) for cut in cuts]

    monkeypatch.setattr(run, "find_cuts", find_cuts)
    return calls
