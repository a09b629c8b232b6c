"""`infer`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from fastspeech.cli.application import Job, launch
from fastspeech.config.synthesis import InferConfig, check_output
from fastspeech.errors import FastSpeechError, TextError
from fastspeech.listing import first_few

if TYPE_CHECKING:
    from fastspeech import Voice

log = logging.getLogger(__name__)

SAMPLE_SENTENCE = "Hello, this is my new voice, and I am very glad to meet you."
_BESIDE = ".npy, .json, .srt, .vtt and .png"


def _text_to_speak(config: InferConfig) -> str:
    from fastspeech.text.decoding import read_file

    if config.text_file is not None:
        return read_file(config.text_file, "Set text_file to one, or use text=.")
    if config.text is None:
        log.info(f'No text= given; saying "{SAMPLE_SENTENCE}"')
    return SAMPLE_SENTENCE if config.text is None else config.text


def _speak_lines(voice: "Voice", text: str, folder: Path, controls: dict[str, Any]) -> None:
    """Each output is named for its line's number, so a blank or bad line shifts no other."""
    from fastspeech.text.decoding import numbered_lines

    if not (lines := numbered_lines(text)):
        raise TextError("Nothing to speak: the text has no lines. Give one sentence a line.")
    results, failed = voice.speak_lines(lines.values(), **controls), []
    width = max(len(str(max(lines))), 4)
    for number, result in zip(tqdm(lines, "Speaking", unit="line"), results, strict=True):
        if isinstance(result, FastSpeechError):
            log.warning(f"Line {number}: {result}")
            failed.append(number)
        else:
            result.save(folder / f"{number:0{width}}.wav")
    log.info(f"Wrote {len(lines) - len(failed)} of {len(lines)} lines to {folder}.")
    if failed:
        numbers = first_few(failed, 20)
        raise TextError(f"These lines were not spoken: {numbers}. Correct them as shown above.")


def infer(arguments: Sequence[str]) -> int:
    return launch("infer", _infer, arguments)


def _infer(job: Job[InferConfig]) -> int:
    config = job.config
    out = config.folder if config.lines else config.out
    if not config.lines:
        check_output(out)
    text = _text_to_speak(config)
    from fastspeech.text import Lexicon

    names = ("pace", "pitch", "pitch_range", "energy", "speaker", "text_format")
    controls = {name: getattr(config, name) for name in names}
    controls["lexicon"] = config.lexicon and Lexicon.load(config.lexicon)
    from fastspeech import Voice, ops

    with ops.use_kernels(config.kernels):
        precision = config.precision or "auto"
        voice = Voice.load(
            config.ckpt, device=config.device, precision=precision, vocoder=config.vocoder
        )
        if config.lines:
            _speak_lines(voice, text, out, controls)
        else:
            seconds = voice.speak_to_file(text, out, progress=True, **controls)
            log.info(f"Wrote {out} ({seconds:.1f} s), with {_BESIDE} beside it.")
    return 0
