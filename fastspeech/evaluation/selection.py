"""Which sentences are scored, and which of the voice's speakers reads each."""

import logging
import zlib

from fastspeech.common.languages import family
from fastspeech.common.listing import first_few
from fastspeech.config import EvaluateConfig
from fastspeech.corpus import PreparedCorpus
from fastspeech.corpus.holding_out import held_out
from fastspeech.errors import ConfigError, TextError
from fastspeech.evaluation.scoring import Prompt
from fastspeech.evaluation.sentences import EVERYDAY_SENTENCES, read_lines
from fastspeech.synthesis.speakers import short_name
from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)

_ENOUGH_HELD_OUT = 10
_USUAL_CLIPS = 50


def choose_lines(config: EvaluateConfig, stored: VoiceFile) -> tuple[list[Prompt], str]:
    """Return the prompts from a text file, and a sentence that says which they are."""
    if not config.text_file and family(stored.language) != "en":
        raise TextError(
            f"The bundled sentences are English, and this voice speaks {stored.language}. "
            "Give text_file= or data.path=."
        )
    lines = read_lines(config.text_file or EVERYDAY_SENTENCES, stored.language)
    speaker = config.speaker or stored.speakers[0].name
    sentences = [Prompt(f"line {n}", text, speaker) for n, text in lines.items()][: config.clips]
    kind = "lines of text_file" if config.text_file else "bundled everyday sentences"
    who = f", as {speaker}" if len(stored.speakers) > 1 else ""
    return sentences, (
        f"Scoring {len(sentences)} of the {len(lines)} {kind}{who}. "
        "The voice has trained on them only if its corpus had them."
    )


def choose_clips(
    config: EvaluateConfig, stored: VoiceFile, corpus: PreparedCorpus, is_own: bool
) -> tuple[list[Prompt], str]:
    """Return the prompts from a corpus, and which they are. `is_own` if the voice trained on it."""
    held = {clip.id for clip in held_out(corpus)} if is_own else set()
    clips = [clip for clip in corpus.clips if clip.speaker == config.speaker] or corpus.clips
    # By a hash, so that a few clips come from all over the corpus, and are the same each time.
    clips = sorted(clips, key=lambda clip: (clip.id not in held, zlib.crc32(clip.id.encode())))
    usable = sum(clip.id in held for clip in clips)
    chosen = clips[: config.clips or (usable if usable >= _ENOUGH_HELD_OUT else _USUAL_CLIPS)]
    speakers = _speakers({clip.speaker for clip in chosen}, stored, config.speaker)
    sentences = [
        Prompt(
            clip.id,
            corpus.sources[clip.id].text,
            speakers[clip.speaker],
            clip,
            clip.id not in held if is_own else None,
        )
        for clip in chosen
    ]
    if not is_own:
        trained = "This is not known to be the voice's own corpus; it may have trained on any."
    elif len(chosen) <= usable:
        trained = "Training held them all out."
    else:
        trained = (
            f"Training held out only {usable}. The voice trained on the other "
            f"{len(chosen) - usable}, which flatters it."
        )
    return sentences, f"Scoring {len(chosen)} of the corpus's {len(corpus.clips)} clips. {trained}"


def _speakers(wanted: set[str], stored: VoiceFile, chosen: str | None) -> dict[str, str]:
    """Return which of the voice's speakers reads for each of the corpus's."""
    known = [speaker.name for speaker in stored.speakers]
    if not chosen and wanted <= set(known):
        return {name: name for name in wanted}
    if not chosen and len(known) > 1:
        raise ConfigError(
            f"This voice lacks the corpus's speakers {_some(wanted - set(known))}. "
            f"Set speaker= to the one to compare with them: {_some(set(known))}."
        )
    chosen = chosen or known[0]
    if others := wanted - {chosen}:
        name = short_name(chosen, known)
        log.warning(f"Comparing the voice's speaker {name} with recordings of {_some(others)}.")
    return dict.fromkeys(wanted, chosen)


def _some(names: set[str]) -> str:
    ordered = sorted(names)
    # One more than is listed, for the ellipsis: a corpus may have thousands.
    return first_few([short_name(name, ordered) for name in ordered[:11]], 10)
