"""`evaluate`. Which clips are scored is settled here, since it takes training's own split."""

from __future__ import annotations

import logging
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastspeech.cli.arguments import parse
from fastspeech.cli.outputs import check_folder
from fastspeech.config import DataConfig, EvaluateConfig
from fastspeech.errors import ConfigError, TextError, VoiceError

if TYPE_CHECKING:
    from fastspeech.corpus import PreparedCorpus
    from fastspeech.evaluation.scoring import Sentence
    from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)

_ENOUGH_HELD_OUT, _USUAL_CLIPS = 10, 50


def evaluate(arguments: Sequence[str]) -> int:
    config = parse("evaluate", EvaluateConfig, arguments)
    check_folder(config.out, config.data)
    if (config.out / "report.html").exists() and not (config.out / "scores.json").exists():
        raise ConfigError(f"{config.out} holds another report.html. Set out to a new folder.")
    from fastspeech import Voice
    from fastspeech.evaluation import EVERYDAY_SENTENCES, Listener
    from fastspeech.evaluation.report import write_scores
    from fastspeech.evaluation.scores import Setting
    from fastspeech.evaluation.scoring import Scorer
    from fastspeech.ops.device import choose_device
    from fastspeech.vocoders import load_vocoder
    from fastspeech.voice import VoiceFile

    stored, device = VoiceFile.load(config.ckpt), choose_device(config.device)
    if config.data.language not in (DataConfig.language, stored.language):
        raise ConfigError(f"This voice speaks {stored.language}. Leave out data.language.")
    names = [speaker.name for speaker in stored.speakers]
    if config.speaker is not None and config.speaker not in names:
        raise ConfigError(f"No speaker {config.speaker!r}. Choose from: {_some(names)}.")
    if not config.has_recordings:
        sentences, selection = _lines(config, stored)
    voice = Voice.load(config.ckpt, device=config.device, vocoder=config.vocoder)
    listener = None
    if config.recogniser != "none":  # before the corpus, which may take long to prepare
        listener = Listener(stored.language, config.recogniser, device)
    scorer = Scorer(stored, voice, listener)
    if config.has_recordings:
        corpus = _prepare(config.data, stored)
        sentences, selection = _clips(config, stored, corpus)
        vocoder = load_vocoder(config.vocoder, stored.mel, stored.filterbank.to(device))
        scorer = replace(scorer, corpus=corpus, vocoder=vocoder, device=device)

    log.info(selection)
    source = config.data.path or config.data.url or config.text_file or EVERYDAY_SENTENCES.name
    recogniser = listener.name if listener else None
    setting = Setting(
        str(config.ckpt), stored.language, recogniser, config.vocoder, str(source), selection
    )
    _print(write_scores(config.out, setting, *scorer.score_all(sentences)))
    log.info(f"Wrote {config.out / 'report.html'} and {config.out / 'scores.json'}.")
    return 0


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + ", ..." * (len(names) > 10)


def _print(scores: Mapping[str, Any]) -> None:
    from fastspeech.evaluation.scores import MEASURES, written

    columns = {"Voice": scores["voice"], "Recordings, vocoded": scores["recordings"]}
    columns = {name: column for name, column in columns.items() if column}
    print(" " * 24 + "".join(f"{name:>21}" for name in columns))
    for key, (name, _) in MEASURES.items():
        if any(column[key] is not None for column in columns.values()):
            print(f"{name:24}" + "".join(f"{written(key, c[key]):>21}" for c in columns.values()))


def _lines(config: EvaluateConfig, stored: VoiceFile) -> tuple[list[Sentence], str]:
    from fastspeech.evaluation import EVERYDAY_SENTENCES, read_lines
    from fastspeech.evaluation.scoring import Sentence
    from fastspeech.text.languages import family

    if not config.text_file and family(stored.language) != "en":
        raise TextError(
            f"The bundled sentences are English, and this voice speaks {stored.language}. "
            "Give text_file= or data.path=."
        )
    lines = read_lines(config.text_file or EVERYDAY_SENTENCES)
    speaker = config.speaker or stored.speakers[0].name
    sentences = [Sentence(f"line {n}", text, speaker) for n, text in lines.items()][: config.clips]
    kind = "lines of text_file" if config.text_file else "bundled everyday sentences"
    who = f", as {speaker}" * (len(stored.speakers) > 1)
    return sentences, (
        f"Scoring {len(sentences)} of the {len(lines)} {kind}{who}. "
        "The voice has trained on them only if its corpus had them."
    )


def _prepare(data: DataConfig, stored: VoiceFile) -> PreparedCorpus:
    from fastspeech.corpus import prepare

    corpus = prepare(replace(data, language=stored.language))
    if corpus.settings != stored.mel:
        raise VoiceError(f"This voice has {stored.mel}, unlike a corpus. Give text_file= instead.")
    return corpus


def _clips(
    config: EvaluateConfig, stored: VoiceFile, corpus: PreparedCorpus
) -> tuple[list[Sentence], str]:
    from fastspeech.evaluation.scoring import Sentence

    is_own = _trained_on(config.ckpt, stored, corpus)
    held_out = _held_out(corpus) if is_own else set()
    clips = [clip for clip in corpus.clips if clip.speaker == config.speaker] or corpus.clips
    # By a hash, so that a few clips come from all over the corpus, and are the same each time.
    clips = sorted(clips, key=lambda clip: (clip.id not in held_out, zlib.crc32(clip.id.encode())))
    usable = sum(clip.id in held_out for clip in clips)
    chosen = clips[: config.clips or (usable if usable >= _ENOUGH_HELD_OUT else _USUAL_CLIPS)]
    speakers = _speakers({clip.speaker for clip in chosen}, stored, config.speaker)
    sentences = [
        Sentence(
            clip.id,
            corpus.sources[clip.id].text,
            speakers[clip.speaker],
            clip,
            clip.id not in held_out if is_own else None,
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
    """Which of the voice's speakers reads for each of the corpus's."""
    known = [speaker.name for speaker in stored.speakers]
    if not chosen and wanted <= set(known):
        return {name: name for name in wanted}
    if not chosen and len(known) > 1:
        raise ConfigError(
            f"This voice lacks the corpus's speakers {_some(sorted(wanted - set(known)))}. "
            f"Set speaker= to the one to compare with them: {_some(known)}."
        )
    chosen = chosen or known[0]
    if others := sorted(wanted - {chosen}):
        log.warning(f"Comparing the voice's speaker {chosen} with recordings of {_some(others)}.")
    return dict.fromkeys(wanted, chosen)


def _trained_on(ckpt: Path, stored: VoiceFile, corpus: PreparedCorpus) -> bool:
    """Whether this is the voice's own corpus, unchanged, so that its split is the same."""
    from fastspeech.training.checkpoints import Checkpoint
    from fastspeech.training.dataset import new_voice
    from fastspeech.voice import VOICE_NAME, list_checkpoints

    run_dir = ckpt.parent if ckpt.name == VOICE_NAME else ckpt
    try:
        return (
            Checkpoint.load([ckpt, *list_checkpoints(run_dir)][-1]).corpus_digest == corpus.content
        )
    except VoiceError:  # a voice alone has no digest, but no other corpus gives its statistics
        return new_voice(corpus, stored.model).speakers == stored.speakers


def _held_out(corpus: PreparedCorpus) -> set[str]:
    from fastspeech.training import dataset

    dataset.log.disabled = True  # it would say that training has begun
    try:
        training, validation = dataset.split(corpus)
    finally:
        dataset.log.disabled = False
    return {clip.id for clip in validation} - {clip.id for clip in training}
