"""Compare the starter voice on a device, in each precision mode, with the CPU in fp32.

python -m tools.gpu_check.speaking --device cuda

The input is random phones, so eSpeak NG is not needed.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from benchmarks.helpers.reporting import parser_for, print_header, print_row
from fastspeech import modes
from fastspeech.config import STARTER
from fastspeech.model.interface import Controls, Sentence
from fastspeech.synthesis.backends.torch import TorchBackend
from fastspeech.synthesis.speakers import blend, speaker_table
from fastspeech.vocoders import GriffinLim
from fastspeech.vocoders.source_filter import Renderer
from fastspeech.voice import VoiceFile

_CPU = torch.device("cpu")
_PHONES = (60, 7)  # in each sentence
_MOST_ERROR = 0.05  # a mean, in nepers; another phone's envelope differs by about 1


def _mel(voice: VoiceFile, mode: str, device: torch.device) -> Tensor:
    """Return the mel that the voice gives for random phones.

    The pace is so fast that each phone gets its minimum duration, whatever the rounding.
    """
    backend, random = TorchBackend(voice, device, mode, "auto"), np.random.default_rng(0)
    speaker, pace = blend(speaker_table(voice), [0]), np.array([1000.0])
    sentences, controls = [], []
    for count in _PHONES:
        tokens = random.integers([len(voice.symbols), 1, 1], size=(count, 3))
        sentences.append(Sentence(tokens, np.full(count, 6), speaker, pace))
        # A flat pitch keeps the pulses in place, whatever the rounding.
        zeros = np.zeros(count, np.float32)
        controls.append(Controls(pitch=zeros, pitch_range=zeros, energy=zeros))
    renderings = backend.render(backend.predict(sentences), controls)
    return torch.from_numpy(np.concatenate([each.mel for [each] in renderings]))


def compare_with_cpu(
    voice: VoiceFile, device: torch.device, names: Iterable[str]
) -> dict[str, float]:
    """Return each part's mean error on `device`, in these modes. Exit if one is too large."""
    mel, filterbank = _mel(voice, "fp32", _CPU), torch.from_numpy(voice.filterbank)
    errors = {
        f"the model and renderer in {mode}": (_mel(voice, mode, device) - mel).abs().mean()
        for mode in names
        if not modes.build(modes.named(mode)).shortfall(device)
    }
    # Its phases may go another way on another device, so it is judged by how near it comes.
    mel_of = Renderer(voice.mel, filterbank).mel
    residuals = [
        (mel_of(GriffinLim(voice.mel, filterbank.to(d))(mel.to(d)).cpu()) - mel).abs()
        for d in (device, _CPU)
    ]
    errors["Griffin-Lim"] = (residuals[0].mean() - residuals[1].mean()).abs()
    if wrong := [
        f"{name} {error:.1e}" for name, error in errors.items() if not error <= _MOST_ERROR
    ]:
        raise SystemExit(f"More than {_MOST_ERROR} from the CPU's: {', '.join(wrong)}.")
    return {name: float(error) for name, error in errors.items()}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda")
    errors = compare_with_cpu(VoiceFile.load(STARTER), parser.parse_args().device, modes.names())
    print_header("Part", "Mean error")
    for name, error in errors.items():
        print_row(name, f"{error:.1e}")


if __name__ == "__main__":
    main()
