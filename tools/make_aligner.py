"""Train the aligner's network on English corpora, from the alignments in their features.

python -m tools.make_aligner FEATURES...

Each argument is the folder that `fastspeech prepare` names for a corpus. Prepare them with commit
7a380d1, whose aligner learns from nothing: a network that learns from another drifts.

Each epoch hears every clip in another voice and room: warped in time and frequency, and often with
echo, noise or a telephone's bandwidth. The labels stay those of the clean clip, so the network
learns that a word ends before its echo does.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from scipy.signal import lfilter
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.helpers.reporting import parser_for
from fastspeech.alignment import network
from fastspeech.alignment.hmm import STATES_PER_PHONE, number_models, uniform_state_labels
from fastspeech.alignment.network import REACH
from fastspeech.corpus import PreparedClip, PreparedCorpus
from fastspeech.text.phones import PAUSES

_WIDTH = 160
_EPOCHS = 12
_CHUNK_FRAMES = 128
_CHUNKS_PER_BATCH = 24
_MOST_FRAMES_A_SPEAKER = 100_000  # about 20 minutes
_FEWEST_USES = 100  # of a sound that gets states of its own
_WORST_MISMATCH = 2.0
_IGNORED = -100

LabelledMel = tuple[np.ndarray, np.ndarray]  # a mel, and each frame's state


class AlignerNetwork(nn.Module):
    """The trainable form of `network.state_scores`, without its delay."""

    def __init__(self, states: int) -> None:
        super().__init__()
        sizes = [network.INPUTS] + [_WIDTH] * (len(network.OFFSETS) - 1)
        self.layers = nn.ModuleList(
            nn.Linear(size * len(offsets), _WIDTH)
            for size, offsets in zip(sizes, network.OFFSETS, strict=True)
        )
        self.output = nn.Linear(_WIDTH, states)

    def forward(self, hidden: Tensor) -> Tensor:
        for number, (layer, offsets) in enumerate(zip(self.layers, network.OFFSETS, strict=True)):
            side, length = offsets[-1], hidden.shape[1] - 2 * offsets[-1]
            seen = torch.cat([hidden.narrow(1, side + step, length) for step in offsets], dim=2)
            output = layer(seen).relu()
            hidden = output + hidden[:, side:-side] if number else output
        return self.output(hidden)


def _chosen(corpora: Sequence[PreparedCorpus]) -> Iterator[tuple[PreparedCorpus, PreparedClip]]:
    frames: dict[str, int] = defaultdict(int)
    for corpus in corpora:
        for clip in corpus.clips:
            if clip.mismatch < _WORST_MISMATCH and frames[clip.speaker] < _MOST_FRAMES_A_SPEAKER:
                frames[clip.speaker] += clip.frames
                yield corpus, clip


def _examples(corpora: Sequence[PreparedCorpus]) -> tuple[list[str], list[LabelledMel]]:
    """Return the phones that get states of their own, and each chosen clip with its labels."""
    clips = list(_chosen(corpora))
    uses = Counter(phone.symbol for corpus, clip in clips for phone in corpus.phones(clip))
    sounds = sorted(s for s, count in uses.items() if count >= _FEWEST_USES and s not in PAUSES)
    models, examples = number_models([*sounds, *sorted(uses.keys() - {*sounds, *PAUSES})]), []
    for corpus, clip in clips:
        states = uniform_state_labels(
            corpus.phones(clip), corpus.measurements(clip)["duration"], models
        )
        states[states > STATES_PER_PHONE * len(sounds)] = _IGNORED
        examples.append((np.array(corpus.mel(clip)), states))
    return sounds, examples


def _resampled(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    places = places.clip(0, len(values) - 1.001).astype(np.float32)
    below, share = places.astype(int), (places % 1)[:, None]
    return values[below] * (1 - share) + values[below + 1] * share


def _augmented(example: LabelledMel, random: np.random.Generator) -> LabelledMel:
    """Return the network's inputs and labels for a clip in a random voice and room."""
    mel, states = example[0].astype(np.float32), example[1]
    times, bands = np.arange(0, len(mel) - 1, random.uniform(0.8, 1.2)), np.arange(mel.shape[1])
    warp = random.uniform(-0.15, 0.15) * np.minimum(bands, 28) * np.minimum((79 - bands) / 20, 1)
    power = np.exp(2 * _resampled(_resampled(mel, times).T, bands + warp).T)
    if random.random() < 0.5:
        decay = np.float32(10 ** (-0.07 / random.uniform(0.2, 0.9)))  # from seconds to -60 dB
        taps = np.array([[0, 0, 1 - decay], [1, -decay, 0]], np.float32)
        echo = lfilter(*taps, power, axis=0)
        grain = random.standard_exponential(power.shape, np.float32) + 0.5
        power += echo * grain * np.float32(10 ** random.uniform(-1.8, -0.4))
    if random.random() < 0.4:
        tilt = np.float32(10 ** (random.uniform(-1.5, 1.5) * (bands / 79 - 0.5)))
        grain = random.standard_exponential(power.shape, np.float32) + 0.5
        power += power.mean(axis=0) * tilt * grain * np.float32(10 ** random.uniform(-4, -1.5))
    if random.random() < 0.15:
        power[:, random.integers(56, 76) :] = 0
    mel = np.log(power + 1e-10) / 2
    colour = network.timbre(mel) + np.interp(
        bands, np.linspace(0, 79, 6), random.normal(0, 0.25, 6)
    )
    return network.inputs(mel, colour), states[np.rint(times).astype(int)]


def _batches(
    examples: Sequence[LabelledMel], random: np.random.Generator
) -> Iterator[list[Tensor]]:
    """Yield one epoch's batches of input frames and their states."""
    augmented = [_augmented(example, random) for example in examples]
    margin = REACH, REACH
    frames = np.concatenate([np.pad(own, (margin, (0, 0)), "edge") for own, _ in augmented])
    states = np.concatenate([np.pad(own, margin, constant_values=_IGNORED) for _, own in augmented])
    starts = random.permutation(
        np.arange(0, len(frames) - _CHUNK_FRAMES - 2 * REACH, _CHUNK_FRAMES)
    )
    for chosen in np.array_split(starts, len(starts) // _CHUNKS_PER_BATCH):
        rows = chosen[:, None] + np.arange(_CHUNK_FRAMES + 2 * REACH)
        yield [torch.from_numpy(each) for each in (frames[rows], states[rows[:, REACH:-REACH]])]


def train(corpora: Sequence[PreparedCorpus], path: Path) -> None:
    torch.manual_seed(0)
    (sounds, examples), random = _examples(corpora), np.random.default_rng(0)
    model = AlignerNetwork(1 + STATES_PER_PHONE * len(sounds))
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    for epoch in range(_EPOCHS):
        batches, losses = list(_batches(examples, random)), []
        for number, (frames, states) in enumerate(batches):
            done = (epoch + number / len(batches)) / _EPOCHS
            optimizer.param_groups[0]["lr"] = 3e-3 * min(done / 0.02, 1, (1 - done) / 0.7)
            with torch.autocast("cpu", torch.bfloat16):
                scores = model(frames).flatten(0, 1)
            loss = functional.cross_entropy(scores.float(), states.flatten(), label_smoothing=0.02)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
        print(f"Epoch {epoch + 1}: loss {np.mean(losses):.3f}", flush=True)

    weights = {
        name.removeprefix("layers."): tensor.numpy().T
        for name, tensor in model.state_dict().items()
    }
    # Less the prior, a posterior is a likelihood.
    weights["output.bias"] -= np.log(np.bincount(np.concatenate([s[s >= 0] for _, s in examples])))
    weights["output.bias"] -= weights["output.bias"].mean()
    halves = {name: np.ascontiguousarray(values, np.float16) for name, values in weights.items()}
    save_file(halves, path, {"sounds": json.dumps(sounds, ensure_ascii=False)})


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("features", type=PreparedCorpus, nargs="+")
    train(parser.parse_args().features, network.WEIGHTS)
