"""The backend that runs the model in ONNX Runtime, on a CPU and in fp32. It needs no torch."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np

from fastspeech.graphs.session import Session
from fastspeech.model.interface import (
    LOOKAHEAD,
    Controls,
    Prediction,
    Rendering,
    Sentence,
    to_named,
)
from fastspeech.synthesis.backends.base import join_blocks
from fastspeech.vocoders import GriffinLim
from fastspeech.voice.file import SPEAKER_WEIGHTS, VoiceFile

# A sentence is always cut into the same blocks, so that it has the same samples for every caller.
_BLOCK_FRAMES = 512
_FIRST_BLOCK_FRAMES = 96  # of a sentence that needs several, since a listener may be waiting
_ALL_FRAMES = 2**31


class OnnxBackend:
    """A `Backend` that runs a voice's graphs, a sentence and a block at a time."""

    is_single_threaded = True

    def __init__(self, stored: VoiceFile, griffin_lim: bool) -> None:
        """`stored` must have its graphs. `griffin_lim` takes the place of its renderer."""
        assert stored.graphs is not None
        loader = ThreadPoolExecutor(1)  # while the caller reads its text
        self._predict, self._decode, self._vocode = (
            Session(stored.graphs[name], stored, loader) for name in ("predict", "decode", "vocode")
        )
        loader.shutdown(wait=False)
        # A speaker is an input of the graphs, and its rows are those of the voice's table.
        for name, weight in zip(
            ("embedding", "frame_mean", "profile"), SPEAKER_WEIGHTS, strict=True
        ):
            wanted = (self._predict.shapes | self._decode.shapes).get(name)
            found = stored.weights[weight].shape if weight in stored.weights else ()
            if found != (() if wanted is None else (len(stored.speakers), *wanted[1:])):
                raise stored.mismatch()
        self._decodes_whole = bool(stored.model.attention)
        self._vocoder = None
        if griffin_lim or "audio" not in self._vocode.outputs:
            self._vocoder = GriffinLim(stored.mel, stored.filterbank)

    def wait_until_loaded(self) -> None:
        for session in (self._predict, self._decode, self._vocode):
            session.wait_until_loaded()

    def predict(self, sentences: Sequence[Sentence]) -> list[Prediction]:
        predictions = []
        for sentence in sentences:
            found = self._predict({"rate": np.ones(len(sentence.tokens))} | to_named(sentence))
            _, stats, profile = sentence.speaker
            predictions.append(Prediction(**found, stats=stats, profile=profile))
        return predictions

    def render(
        self,
        predictions: Sequence[Prediction],
        controls: Sequence[Controls],
        low_latency: bool = False,
    ) -> list[Iterator[Rendering]]:
        sentences = [self._blocks(*each) for each in zip(predictions, controls, strict=True)]
        if self._vocoder is None:
            return sentences
        vocoder = self._vocoder.low_latency if low_latency else self._vocoder
        wholes = (join_blocks([*blocks]) for blocks in sentences)
        return [iter([whole._replace(audio=vocoder(whole.mel))]) for whole in wholes]

    def _blocks(self, prediction: Prediction, controls: Controls) -> Iterator[Rendering]:
        inputs = to_named(prediction) | to_named(controls)
        frames, pitch = [], []
        decoded, start, total = 0, 0, _ALL_FRAMES
        for stop in _block_ends(int(inputs["durations"].sum() + inputs["silence"].sum())):
            if decoded < min(stop + LOOKAHEAD, total):
                wanted = _ALL_FRAMES if self._decodes_whole else stop + LOOKAHEAD
                found = self._decode(inputs | _window(decoded, wanted))
                frames.append(found["frames"])
                pitch.append(found["frame_pitch"])
                decoded, total = decoded + len(frames[-1]), found["lengths"].sum()
            made = self._vocode({"frames": np.concatenate(frames), **_window(start, stop)})
            own_pitch = np.concatenate(pitch)[start:stop]
            yield Rendering(made.get("audio"), made["mel"], own_pitch, found["lengths"])
            if (start := stop) >= total:
                return


def _window(start: int, stop: int) -> dict[str, np.ndarray]:
    return {"start": np.array(start, np.int64), "stop": np.array(stop, np.int64)}


def _block_ends(frames: int) -> Iterator[int]:
    """Yield the ends of blocks without end, for a sentence of about this many frames."""
    if frames <= _BLOCK_FRAMES:
        return count(_BLOCK_FRAMES, _BLOCK_FRAMES)
    rest = frames - _FIRST_BLOCK_FRAMES
    return count(_FIRST_BLOCK_FRAMES, math.ceil(rest / math.ceil(rest / _BLOCK_FRAMES)))
