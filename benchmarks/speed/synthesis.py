"""The speed of text to mel beside ESPnet's FastSpeech2, and of Griffin-Lim beside librosa's.

pip install --no-deps espnet typeguard
python -m benchmarks.speed.synthesis RECORDING

Both races run on a CPU, with the two sides in turns. Griffin-Lim inverts the recording's mel, and
ours gets the fewest iterations that match the spectral error of librosa's default 32.
"""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import librosa
import numpy as np
import torch

from benchmarks.helpers import contenders
from benchmarks.helpers.model import mel_synthesizer
from benchmarks.helpers.reporting import (
    describe_machine,
    median_and_range,
    parser_for,
    print_header,
    print_row,
)
from benchmarks.helpers.timing import interleave, ratios, seconds_per_call
from fastspeech import audio
from fastspeech.text import SymbolTable, split_words, transcribe
from fastspeech.vocoders import GriffinLim

SENTENCE = (
    "The morning train was late again, so we walked along the river and talked about the summer."
)
_FRAMES_A_PHONE = 8
_MEL = audio.MelSettings()
_LIBROSA_ITERATIONS = 32  # its default


def _race(name: str, ours: Callable[[], Any], theirs: Callable[[], Any], rounds: int) -> None:
    timers = {"ours": partial(seconds_per_call, ours), "theirs": partial(seconds_per_call, theirs)}
    own, peer = interleave(timers, rounds).values()
    cells = [median_and_range([1e3 * taken for taken in times], ",.0f") for times in (own, peer)]
    print_row(name, *cells, median_and_range(ratios(peer, own), ".1f"))


@torch.inference_mode()
def _text_to_mel(rounds: int) -> None:
    """Race untrained models that give every phone one duration. Only ours reads the text."""

    def phones() -> Any:
        return transcribe(split_words(SENTENCE, "en-us")[0], "en-us").phones

    table = SymbolTable(sorted({phone.symbol for phone in phones()}))
    synthesize = mel_synthesizer(len(table), _FRAMES_A_PHONE)
    peer: Any = contenders.espnet_model().eval()
    peer.duration_predictor.linear.weight.zero_()
    peer.duration_predictor.linear.bias.fill_(math.log1p(_FRAMES_A_PHONE))
    symbols = torch.from_numpy(table.encode(phones())[:-1, 0]) + 1  # it appends an end symbol

    def ours() -> torch.Tensor:
        return synthesize(torch.from_numpy(table.encode(phones())))

    def theirs() -> torch.Tensor:
        return peer.inference(symbols)["feat_gen"]

    if (frames := len(ours())) != len(theirs()):
        raise SystemExit("The two outputs differ in length.")
    _race(f"Text to mel, {frames} frames", ours, theirs, rounds)


def _griffin_lim(recording: Path, rounds: int) -> None:
    """Race the two at equal error, which is measured on the mel of the result."""
    filterbank = audio.mel_filterbank(_MEL)

    def mel_of(samples: np.ndarray) -> np.ndarray:
        return audio.log_mel(audio.magnitudes(samples, _MEL), filterbank)

    target = mel_of(audio.read_recording(recording, _MEL.sample_rate).samples)

    def error(samples: np.ndarray) -> float:
        wanted = np.exp(target)
        return float(np.linalg.norm(np.exp(mel_of(samples)) - wanted) / np.linalg.norm(wanted))

    def invert_mel() -> np.ndarray:
        options: Any = {"sr": _MEL.sample_rate, "n_fft": _MEL.fft_size, "fmax": _MEL.high_hz}
        return librosa.feature.inverse.mel_to_stft(np.exp(target.T), power=1, **options)

    def phases(magnitude: np.ndarray) -> np.ndarray:
        options: Any = {"n_iter": _LIBROSA_ITERATIONS, "hop_length": _MEL.hop, "random_state": 0}
        shift = _MEL.hop // 2  # its frames are centred half a hop before ours
        return np.pad(librosa.griffinlim(magnitude, **options), shift)

    def ours(iterations: int) -> np.ndarray:
        vocoder = GriffinLim(_MEL, torch.from_numpy(filterbank), iterations)
        return vocoder(torch.from_numpy(target)).numpy()

    magnitude = invert_mel()
    theirs = error(phases(magnitude))
    count = next(count for count in range(1, 200) if error(ours(count)) <= theirs)
    name = f"Griffin-Lim, {len(target)} frames, error {theirs:.3f} (ours in {count} iterations)"
    _race(name, lambda: ours(count), lambda: phases(invert_mel()), rounds)
    _race(
        "The same, with librosa given its spectrum",
        lambda: ours(count),
        lambda: phases(magnitude),
        rounds,
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    print(
        f"{describe_machine(torch.device('cpu'))}. Median (range) of {arguments.rounds} rounds:\n"
    )
    print_header("Job", "Ours, ms", "The peer's, ms", "Times as fast")
    _text_to_mel(arguments.rounds)
    _griffin_lim(arguments.recording, arguments.rounds)


if __name__ == "__main__":
    main()
