"""Writing a voice as one ONNX file, which says how to make its own inputs."""

import json
import logging
from dataclasses import asdict
from pathlib import Path

import onnx

from fastspeech.errors import VoiceError
from fastspeech.export.check import MEL_TOLERANCE, Comparison, check_finite
from fastspeech.export.network import build_graph, melody_metadata
from fastspeech.export.saving import check_replaceable, save_graph
from fastspeech.graphs.store import with_graphs
from fastspeech.text.g2p.phonemes import compound_phonemes
from fastspeech.text.phones import PAUSE, PAUSES, START
from fastspeech.voice import VoiceFile, onnx_export

log = logging.getLogger(__name__)

ONNX_VERSION = 1
_TIES = 1  # an end that lies on half a frame may be rounded either way
_RECIPE = (
    "Write numbers and abbreviations as words. Pronounce each phrase with eSpeak NG, in IPA and in "
    "`language`; if that is 'characters', take its letters in lower case. Move stress marks to the "
    "stress column, and replace the phonemes listed in `splits`. "
    "Where `symbols` have tones of several digits, take those from eSpeak NG's own phoneme names. "
    f"Open with {START}, put in each mark of `pauses` where it is written, and close "
    f"with one of them or with {PAUSE}. A pause has stress 0 and place 0."
)


def write_onnx(voice: VoiceFile, path: Path) -> None:
    """Export a voice. Only an earlier export is replaced, and only by a graph that checks out."""
    check_finite(voice)
    check_replaceable(path, {})
    model = build_graph(voice)
    onnx.helper.set_model_props(
        model, _metadata(voice, {each.name for each in model.graph.initializer})
    )
    onnx.checker.check_model(model, full_check=True)
    _check(voice, model.SerializeToString())
    save_graph(model, path, {})


def _metadata(voice: VoiceFile, in_graph: set[str]) -> dict[str, str]:
    splits = compound_phonemes(voice.language)
    values = {
        "version": ONNX_VERSION,
        **asdict(voice.info),
        "language": voice.language,
        "symbols": voice.symbols,
        "stresses": ["none", "primary", "secondary"],
        "places": ["inside a word", "first in its word", "last in its word", "a whole word"],
        **melody_metadata(voice),
        "pauses": [symbol for symbol in voice.symbols if symbol in PAUSES],
        "splits": {phoneme: parts.split() for phoneme, parts in splits.items()},
        "recipe": _RECIPE,
        "speakers": [speaker.name for speaker in voice.speakers],
        "mel": asdict(voice.mel),
        onnx_export.KEY: onnx_export.as_metadata(with_graphs(voice).as_file(), in_graph),
    }
    return {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}


def _check(voice: VoiceFile, graph: bytes) -> None:
    comparison, worst = Comparison(voice, graph), 0.0
    for phones, difference in comparison.run_all():
        if not difference.mel <= MEL_TOLERANCE or difference.moved > _TIES:
            raise VoiceError(
                f"On {phones} phones, ONNX Runtime differs from PyTorch by {difference.mel:.1e} "
                f"in the mel and {difference.moved} frames in the durations, so nothing was "
                "written. Upgrade onnxruntime and fastspeech; if it still differs, report a bug."
            )
        worst = max(worst, difference.mel)
    log.info(f"ONNX Runtime gives PyTorch's mel to within {worst:.1e}.")
