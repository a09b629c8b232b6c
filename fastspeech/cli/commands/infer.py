"""The `infer` command."""

import logging
import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastspeech.cli.application import Job
from fastspeech.common import files
from fastspeech.common.listing import first_few
from fastspeech.config.synthesis import InferConfig, SynthesisOptions, check_output
from fastspeech.errors import ConfigError, FastSpeechError, TextError

if TYPE_CHECKING:
    from fastspeech import Voice
    from fastspeech.text.books import Book

log = logging.getLogger(__name__)

SAMPLE_SENTENCE = "Hello, this is my new voice, and I am very glad to meet you."
_BESIDE = ", with .npy, .json, .srt, .vtt and .png beside it"


def _text_to_speak(config: InferConfig, language: str) -> "str | Book":
    from fastspeech.text.books import read_text_file

    if config.text_file is not None:
        return read_text_file(config.text_file, language, config.text_format)
    if config.text is None:
        log.info(f'No text= given; saying "{SAMPLE_SENTENCE}"')
    return SAMPLE_SENTENCE if config.text is None else config.text


def _check_destinations(config: InferConfig, paths: Iterable[Path]) -> None:
    """Refuse, before any time is spent, to replace an input or a file of the user's."""
    from fastspeech.synthesis.outputs.destination import Destination

    inputs, remedy = _inputs(config), "Choose another out, or set "
    for destination in map(Destination, paths):
        beside = destination.side_files if config.side_files else []
        lost = [destination.audio, *(beside or destination.outdated_by_new_audio())]
        destination.require_replaceable(
            lost[:1], f"{remedy}overwrite=true.", inputs, config.overwrite
        )
        others = f"{remedy}side_files=false or overwrite=true."
        destination.require_replaceable(lost[1:], others, inputs, config.overwrite)


def _inputs(config: InferConfig) -> list[Path]:
    text_file = Path("/dev/stdin") if str(config.text_file) == "-" else config.text_file
    read = text_file, config.lexicon, config.ckpt, config.reference
    return [path for path in read if path and path.is_file()]


def _lines(text: "str | Book") -> dict[int, str]:
    from fastspeech.text.decoding import numbered_lines

    if not isinstance(text, str):
        raise ConfigError("An EPUB or HTML file has no lines of its own. Leave out lines=true.")
    return numbered_lines(text)


def _line_paths(config: InferConfig, numbers: Collection[int]) -> dict[int, Path]:
    """Name each output for its line's number, so that a blank or bad line shifts no other."""
    if not numbers:
        raise TextError("Nothing to speak: the text has no lines. Give one sentence a line.")
    width = max(len(str(max(numbers))), 4)
    return {number: config.folder / f"{number:0{width}}.{config.format}" for number in numbers}


def _speak_lines(
    voice: "Voice", lines: Mapping[int, str], config: InferConfig, controls: dict[str, Any]
) -> None:
    from tqdm import tqdm

    from fastspeech.synthesis.outputs.destination import remove_other_lines

    results, failed = voice.speak_lines(lines.values(), **controls), []
    paths = _line_paths(config, lines)
    for number, result in zip(tqdm(lines, "Speaking", unit="line"), results, strict=True):
        if isinstance(result, FastSpeechError):
            log.warning(f"Line {number}: {result}")
            failed.append(number)
            del paths[number]
        else:
            result.save(paths[number], **_writing(config))
    log.info(f"Wrote {len(paths)} of {len(lines)} lines to {config.folder}.")
    remove_other_lines(config.folder, paths.values(), _inputs(config))
    if failed:
        numbers = first_few(failed, 20)
        raise TextError(f"These lines were not spoken: {numbers}. Correct them as shown above.")


def _writing(config: InferConfig) -> dict[str, Any]:
    return {name: getattr(config, name) for name in ("sample_rate", "side_files", "overwrite")}


def _stream(
    voice: "Voice", text: "str | Book", config: InferConfig, controls: dict[str, Any]
) -> int:
    from fastspeech.audio.encoding import encode_stream

    blocks = (speech.audio for speech in voice.stream(text, **controls))
    rates = voice.sample_rate, config.sample_rate
    try:
        for data in encode_stream(blocks, config.format, *rates, synthetic=True):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    except BrokenPipeError:
        log.info("Stopped, since the program that was reading the audio has ended.")
        raise
    return 0


def run(job: Job[InferConfig]) -> int:
    config = job.config
    if config.to_standard_output:
        if sys.stdout.isatty():
            raise ConfigError("out=- writes audio, not text. Pipe it to a player, or name a file.")
    elif not config.lines:
        check_output(config.out)
    folder = config.folder if config.lines else config.out.parent
    from fastspeech.synthesis import Voice, backends, read_voice
    from fastspeech.text import Lexicon

    stored = read_voice(config.ckpt, config.reference)
    text = _text_to_speak(config, stored.language)
    names = *(each.name for each in fields(SynthesisOptions)), "speaker", "text_format"
    controls = {name: getattr(config, name) for name in names}
    controls["lexicon"] = config.lexicon and Lexicon.load(config.lexicon, stored.language)
    lines = _lines(text) if config.lines else {}
    if not config.to_standard_output:
        outputs = _line_paths(config, lines).values() if config.lines else [config.out]
        _check_destinations(config, outputs)
        files.remove_abandoned_files(folder)
    placement = config.device, config.precision or "auto", config.vocoder
    backend = backends.choose_backend(config.backend, *placement, config.kernels)
    with backends.runtime(backend, config.kernels):
        voice = Voice(stored, *placement, backend)
        if config.to_standard_output:
            return _stream(voice, text, config, controls)
        if config.lines:
            _speak_lines(voice, lines, config, controls)
        else:
            seconds = voice.speak_to_file(
                text, config.out, progress=True, **_writing(config), **controls
            )
            log.info(f"Wrote {config.out} ({seconds:.1f} s){_BESIDE if config.side_files else ''}.")
    return 0
