"""`infer`."""

import logging
import sys
from collections.abc import Sequence

from fastspeech.cli.arguments import parse
from fastspeech.config import (
    InferConfig,
)
from fastspeech.errors import TextError

log = logging.getLogger(__name__)


SAMPLE_SENTENCE = "Hello, this is my new voice, and I am very glad to meet you."


def _text_to_speak(config: InferConfig) -> str:
    from fastspeech.text import decode

    if config.text_file is None:
        if config.text is None:
            log.info(f'No text= given; saying "{SAMPLE_SENTENCE}"')
        return SAMPLE_SENTENCE if config.text is None else config.text
    if str(config.text_file) == "-":
        return decode(sys.stdin.buffer.read(), "Standard input")
    if config.text_file.is_dir() or not config.text_file.exists():
        raise TextError(f"{config.text_file} is not a file. Set text_file to one, or use text=.")
    return decode(config.text_file.read_bytes(), str(config.text_file))


def infer(arguments: Sequence[str]) -> int:
    config = parse("infer", InferConfig, arguments)
    text = _text_to_speak(config)
    from fastspeech import Voice, ops
    from fastspeech.synthesis.speech import check_output

    check_output(config.out)
    with ops.use_kernels(config.kernels):
        voice = Voice.load(config.ckpt, device=config.device, precision=config.precision or "auto")
        speech = voice.speak(text, pace=config.pace, speaker=config.speaker, progress=True)
    speech.save(config.out)
    log.info(f"Wrote {config.out} ({speech.seconds:.1f} s), with .npy, .json and .png beside it.")
    return 0
