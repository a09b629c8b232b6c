"""Compare the starter voice on a device, in each precision mode, with the CPU in fp32.

python -m tools.gpu_check.speaking --device cuda

The input is random phones, so eSpeak NG is not needed.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from benchmarks.helpers.reporting import parser_for, print_header, print_row
from fastspeech import modes
from fastspeech.config import STARTER
from fastspeech.model import Phones
from fastspeech.vocoders import GriffinLim
from fastspeech.vocoders.source_filter import Renderer
from fastspeech.voice import VoiceFile

_CPU = torch.device("cpu")
_PHONES = (60, 7)  # in each sentence
_MOST_ERROR = 0.05  # a mean, in nepers; another phone's envelope differs by about 1


def _frames(voice: VoiceFile, mode: str, device: torch.device) -> Tensor:
    """Return the model's output for random phones.

    The pace is so fast that each phone gets its minimum duration, whatever the rounding.
    """
    generator, precision = torch.Generator().manual_seed(0), modes.build(modes.named(mode))
    symbols = [torch.randint(len(voice.symbols), (n, 1), generator=generator) for n in _PHONES]
    phones = Phones.of([torch.nn.functional.pad(s, (0, 2)) for s in symbols], [0] * len(_PHONES))
    model = voice.load_model(precision).to(device).freeze()
    with precision.inference(device):
        said = model.infer_frames(phones.to(device), 6 * phones.packing.mask, pace=1000)
    return torch.cat([frames for frames, _ in said]).cpu()


def compare_with_cpu(
    voice: VoiceFile, device: torch.device, names: Iterable[str]
) -> dict[str, float]:
    """Return each part's mean error on `device`, in these modes. Exit if one is too large."""
    renderer, expected = Renderer(voice.mel, voice.filterbank), _frames(voice, "fp32", _CPU)
    errors = {
        f"the model in {mode}": (_frames(voice, mode, device) - expected).abs().mean()
        for mode in names
        if not modes.build(modes.named(mode)).shortfall(device)
    }
    mel = renderer.mel(renderer(expected))
    errors["the renderer"] = (renderer.mel(renderer(expected.to(device))).cpu() - mel).abs().mean()
    # Its phases may go another way on another device, so it is judged by how near it comes.
    residuals = [
        (renderer.mel(GriffinLim(voice.mel, voice.filterbank.to(d))(mel.to(d)).cpu()) - mel).abs()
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
