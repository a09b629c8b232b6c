"""A Piper voice's three files, and which voices can have them."""

import json
import logging
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import onnx

from fastspeech.common.languages import family, locale_code
from fastspeech.errors import VoiceError
from fastspeech.export.check import check_finite
from fastspeech.export.piper.check import check_graph
from fastspeech.export.piper.network import NOISE_SCALE, build_graph
from fastspeech.export.piper.phonemes import espeak_voice, phoneme_ids, spelled, spellings
from fastspeech.export.saving import PIPER_SETTINGS, TOKENS, check_replaceable, save_graph
from fastspeech.model.loading import empty_model
from fastspeech.text import CHARACTERS
from fastspeech.voice import VoiceFile, VoiceInfo

log = logging.getLogger(__name__)

PIPER_VERSION = 1
READ_OTHERWISE = ("pt", "sv")  # languages, as the benchmark piper_phones finds
_OTHERWISE = "or use it as it is through format=onnx or the serve command."


def write_piper(voice: VoiceFile, path: Path) -> list[Path]:
    """Write the graph at `path`, Piper's settings and sherpa-onnx's tokens. Return the paths."""
    _check_exportable(voice)
    table = spellings(voice.symbols, voice.language)
    ids = phoneme_ids(table)
    beside = {
        PIPER_SETTINGS: json.dumps(_settings(voice, ids), indent=1, ensure_ascii=False) + "\n",
        TOKENS: "".join(f"{point} {index}\n" for point, index in ids.items()),
    }
    check_replaceable(path, beside)
    model = build_graph(voice, table)
    onnx.helper.set_model_props(model, _sherpa_metadata(voice))
    onnx.checker.check_model(model, full_check=True)
    difference = check_graph(voice, model.SerializeToString(), ids)
    log.info(f"On the same phones, the graph gives this voice's mel to within {difference:.1e}.")
    written = save_graph(model, path, beside)
    heteronyms = ", the choice between heteronyms" if family(voice.language) == "en" else ""
    unread = "noise_w does" if voice.model.melody else "noise_scale and noise_w do"
    log.info(
        "Piper reads text with its own eSpeak NG, which may pronounce a word differently. These do "
        f"not carry over: our rules for numbers, dates and abbreviations{heteronyms}, lexicons, "
        "SSML, Markdown, pitch, pitch_range, energy and blends of speakers. length_scale is held "
        f"between 0.25 and 4, and {unread} nothing."
    )
    return written


def _check_exportable(voice: VoiceFile) -> None:
    if not empty_model(voice).head.renderer:
        raise VoiceError(
            "This voice gives only a mel, and Piper needs a waveform. Train it again without "
            f"model.output=mel, {_OTHERWISE}"
        )
    if voice.language == CHARACTERS:
        raise VoiceError(
            f"This voice reads letters (data.language={CHARACTERS}), and a Piper voice is given "
            f"eSpeak NG's phonemes. Train it again in a language that eSpeak NG has, {_OTHERWISE}"
        )
    if family(voice.language) in READ_OTHERWISE:
        raise VoiceError(
            f"Piper's eSpeak NG gives {voice.language} other phones than this voice learnt, so it "
            "would mispronounce words. Use the voice through format=onnx or the serve command."
        )
    spelling_of: dict[str, str] = {}
    for symbol in voice.symbols:
        if (other := spelling_of.setdefault(spelled(symbol), symbol)) != symbol:
            raise VoiceError(
                f'Piper writes this voice\'s "{other}" and "{symbol}" alike, so it would say words '
                "in the wrong tone. Use the voice through format=onnx or the serve command."
            )
    check_finite(voice)


def _quality(info: VoiceInfo) -> str:
    """Return the voice's name, author and licence, or else the quality that Piper would give it.

    Home Assistant shows a Piper voice as "file (quality)", and shows nothing else from its JSON.
    """
    return ", ".join(filter(None, (info.name, info.author, info.licence))) or "medium"


def _settings(voice: VoiceFile, ids: Mapping[str, int]) -> dict[str, object]:
    """Return Piper's JSON. It has no `dataset`, which Home Assistant takes for a file's name."""
    speakers = {speaker.name: index for index, speaker in enumerate(voice.speakers)}
    noise_scale = NOISE_SCALE if voice.model.melody else 0.0
    return {
        "fastspeech": {"version": PIPER_VERSION, **asdict(voice.info)},
        "audio": {"sample_rate": voice.mel.sample_rate, "quality": _quality(voice.info)},
        "language": {"code": locale_code(voice.language), "family": family(voice.language)},
        "espeak": {"voice": espeak_voice(voice.language)},
        "inference": {"noise_scale": noise_scale, "length_scale": 1.0, "noise_w": 0.0},
        "hop_length": voice.mel.hop,
        "num_speakers": len(speakers),
        "speaker_id_map": speakers if len(speakers) > 1 else {},
        "phoneme_type": "espeak",
        "num_symbols": len(ids),
        "phoneme_map": {},
        "phoneme_id_map": {point: [index] for point, index in ids.items()},
    }


def _sherpa_metadata(voice: VoiceFile) -> dict[str, str]:
    return {
        "model_type": "vits",  # its name for these inputs
        "comment": "piper",
        "version": str(PIPER_VERSION),
        "language": voice.language,
        "voice": espeak_voice(voice.language),
        "has_espeak": "1",
        "n_speakers": str(len(voice.speakers)),
        "sample_rate": str(voice.mel.sample_rate),
        **{key: json.dumps(value, ensure_ascii=False) for key, value in asdict(voice.info).items()},
    }
