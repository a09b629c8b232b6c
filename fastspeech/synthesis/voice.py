"""`Voice`, the Python interface for speaking."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypedDict, Unpack

from fastspeech.audio.decoding import Source
from fastspeech.common import files
from fastspeech.common.digests import digest
from fastspeech.common.notices import collecting, notify
from fastspeech.config import STARTER, PrecisionConfig
from fastspeech.config.synthesis import SynthesisOptions, check_text_format
from fastspeech.errors import ConfigError, FastSpeechError, TextError
from fastspeech.graphs.store import with_graphs
from fastspeech.model.interface import Speaker
from fastspeech.synthesis.backends import choose_backend, load_backend
from fastspeech.synthesis.plan import Plan, edited_sentences, make_plan
from fastspeech.synthesis.speakers import SpeakerNames, blend, find_speakers, speaker_table
from fastspeech.synthesis.speech import Speech
from fastspeech.synthesis.synthesiser import BATCH_PHONES, Synthesiser
from fastspeech.synthesis.utterance import Utterance
from fastspeech.text import CHARACTERS, Lexicon, SymbolTable, Word, read_sentences, warm_up
from fastspeech.text.alphabet import Alphabet
from fastspeech.text.books import Book
from fastspeech.text.decoding import as_lines
from fastspeech.text.intonation import labels_for
from fastspeech.text.markup.parsing import read_document
from fastspeech.text.sentences import transcribe_in_chunks
from fastspeech.voice import VoiceFile
from fastspeech.voice.file import SYMBOL_EMBEDDINGS, is_voice_file

log = logging.getLogger(__name__)

_NO_MELODY = "This voice has one way to say a text, so temperature and seed change nothing."


class Options(TypedDict, total=False):
    """The keyword arguments that every way of speaking takes."""

    pace: float  # 2 is twice as fast
    pitch: float  # semitones
    pitch_range: float  # 0 is flat
    energy: float  # decibels
    temperature: float  # 0 gives the mean prosody
    seed: int  # which take
    speaker: SpeakerNames | Speaker | None  # several names are blended
    lexicon: str | Path | Mapping[str, str] | Lexicon | None
    text_format: str  # auto, plain, ssml or markdown


@dataclass(frozen=True)
class _CheckedOptions:
    controls: SynthesisOptions
    speaker: Speaker
    lexicon: Lexicon | None
    text_format: str


class Voice:
    """A voice that is loaded and ready to speak. Threads may share one."""

    def __init__(
        self,
        stored: VoiceFile,
        device: Any = "auto",
        precision: Any = "auto",
        vocoder: str | Path = "auto",
        backend: str = "auto",
    ) -> None:
        """Load a voice that has already been read. The other arguments are those of `load`."""
        self.backend = backend = choose_backend(backend, device, precision, vocoder)
        stored = with_graphs(stored) if backend == "onnx" else stored
        self.info = stored.info
        self.language = stored.language
        self.speakers = [str(speaker.name) for speaker in stored.speakers]
        self.sample_rate = stored.mel.sample_rate
        self.can_clone = stored.can_clone
        self._stored, self._loading = stored, (device, precision, vocoder, backend)
        self._settings = stored.mel
        self._symbols = SymbolTable(stored.symbols)
        self._alphabet = Alphabet(stored.symbols) if stored.language == CHARACTERS else None
        self._backend = load_backend(backend, stored, device, precision, vocoder)
        self._synthesiser = Synthesiser(self._backend, stored.mel)
        self._speakers = speaker_table(stored)
        self._fingerprint = digest(stored.weights[SYMBOL_EMBEDDINGS].tobytes())
        self._logged: set[str] = set()

    @classmethod
    def load(
        cls,
        path: str | Path = STARTER,
        *,
        device: str = "auto",
        precision: str | PrecisionConfig = "auto",
        vocoder: str | Path = "auto",
        backend: str = "auto",
    ) -> "Voice":
        """Load a run folder, a checkpoint, a voice file or an ONNX export, for any precision."""
        voice = cls(VoiceFile.load(path), device, precision, vocoder, backend)
        voice.warm_up()
        return voice

    def warm_up(self) -> None:
        """Finish loading now, so that no first sentence waits. `load` has done this."""
        warm_up(self.language)
        self._backend.wait_until_loaded()

    def clone(self, reference: str | Path) -> "Voice":
        """Return a new voice that speaks like the person in a recording. It needs no text."""
        from fastspeech.synthesis.cloning import clone

        return Voice(clone(self._stored, reference), *self._loading)

    def measure_speaker(self, reference: str | Source) -> Speaker:
        """Return the speaker of `clone` as a value for `speaker=`, and load no second model."""
        from fastspeech.synthesis.cloning import clone

        return speaker_table(clone(self._stored, reference))

    def save(self, path: str | Path) -> None:
        """Write the voice file, which `load` and every command's `ckpt` can read."""
        path = files.as_path(path)
        if path.suffix.lower() == ".onnx":
            raise ConfigError(f"{path} is an export's name. End it in .safetensors, or use export.")
        if path.exists() and not is_voice_file(path):
            raise ConfigError(f"{path} is not a voice file, so it is kept. Choose another path.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with_graphs(self._stored).save(path)

    def speak(
        self, text: str | Book, *, progress: bool = False, **options: Unpack[Options]
    ) -> Speech:
        """Speak all of `text`, which is plain, Markdown, HTML, SSML or a book."""
        utterances = self._text_to_utterances(text, self._check(**options), progress)
        return Speech.join(list(self._utterances_to_speech(utterances)))

    def stream(self, text: str | Book, **options: Unpack[Options]) -> Iterator[Speech]:
        """Yield the speech of `speak` a sentence at a time, each with times from its own start.

        A listener waits for the first, so a long one comes in parts of whole words, or from fewer
        iterations of Griffin-Lim. A long break comes as silent parts of a few seconds.
        """
        return self._synthesiser.stream(self._text_to_utterances(text, self._check(**options)))

    def stream_by_sentence(
        self, text: str, **options: Unpack[Options]
    ) -> Iterator[Iterator[Speech]]:
        """Yield each sentence's parts of `stream`. A skipped sentence is not synthesised."""
        sentences = self._text_to_sentences(text, self._check(**options))
        stream = self._synthesiser.stream
        return (stream(each, early=number == 0) for number, each in enumerate(sentences))

    def plan(self, text: str, **options: Unpack[Options]) -> Plan:
        """Return the duration, pitch and energy that `speak` would give each phone, to edit."""
        utterances = self._text_to_utterances(text, self._check(**options))
        synthesiser = self._synthesiser
        pairs = synthesiser.on_every_core(
            lambda each: (one := synthesiser.predict([each])[0], synthesiser.render([one])[0]),
            utterances,
        )
        return make_plan(pairs, self._fingerprint)

    def render(self, plan: Plan) -> Speech:
        """Speak a plan of this voice. With no edit, it gives the samples that `speak` gives."""
        sentences = edited_sentences(plan, self._fingerprint, self._settings.frame_seconds)
        synthesiser = self._synthesiser
        rendered = synthesiser.on_every_core(lambda each: synthesiser.render([each])[0], sentences)
        return Speech.join([part for sentence in rendered for part in sentence.parts()])

    def speak_to_file(
        self,
        text: str | Book,
        path: str | Path,
        *,
        progress: bool = False,
        sample_rate: int | None = None,
        side_files: bool = True,
        overwrite: bool = False,
        **options: Unpack[Options],
    ) -> float:
        """Write what `speak(text).save(path)` would, a sentence at a time. Return its seconds."""
        from fastspeech.synthesis.outputs.saving import audiobook_for, save  # they need Pillow

        path, checked = files.as_path(path), self._check(**options)
        utterances = self._text_to_utterances(text, checked, progress)
        if book := audiobook_for(text, path):
            from fastspeech.synthesis.levelling import levelled

            plain = _CheckedOptions(checked.controls, checked.speaker, None, "plain")
            utterances = levelled(
                utterances,
                lambda passage: self._text_to_utterances(passage, plain),
                self._synthesiser,
                self.language,
                self._symbols.symbols,
            )
        parts = self._utterances_to_speech(utterances)
        return save(parts, path, self._settings, sample_rate, side_files, overwrite, book)

    def speak_lines(
        self, lines: str | Iterable[str], **options: Unpack[Options]
    ) -> Iterator[Speech | FastSpeechError]:
        """Yield each line's speech, or the error that it gives. The model takes them in batches.

        One string stands for its lines that are not blank.
        """
        return self._lines_to_speech(as_lines(lines), self._check(**options))

    def _check(
        self,
        speaker: SpeakerNames | Speaker | None = None,
        lexicon: str | Path | Mapping[str, str] | Lexicon | None = None,
        text_format: str = "auto",
        **controls: Any,
    ) -> _CheckedOptions:
        check_text_format(text_format)
        checked = SynthesisOptions(**controls)
        if speaker is None and len(self.speakers) > 1:
            log.info(f"Speaking as {self.speakers[0]}. Choose another with speaker=NAME.")
        if isinstance(lexicon, str | Path):
            lexicon = Lexicon.load(lexicon, self.language)
        elif isinstance(lexicon, Mapping):
            lexicon = Lexicon(lexicon)
        if not isinstance(speaker, Speaker):
            numbers = (0,) if speaker is None else find_speakers(speaker, self.speakers)
            speaker = blend(self._speakers, numbers)
        return _CheckedOptions(checked, speaker, lexicon, text_format)

    def _text_to_utterances(
        self, text: str | Book, options: _CheckedOptions, progress: bool = False
    ) -> Iterator[Utterance]:
        """Read a text lazily. Mistakes in its markup, and a text with no words, are raised now."""
        return chain.from_iterable(self._text_to_sentences(text, options, progress))

    def _text_to_sentences(
        self, text: str | Book, options: _CheckedOptions, progress: bool = False
    ) -> Iterator[Iterator[Utterance]]:
        """Return each sentence's utterances, which are pronounced only when they are read."""

        def speaker(name: str | None) -> Speaker:
            if name is None:
                return options.speaker
            return blend(self._speakers, find_speakers(name, self.speakers))

        def mean_hertz(name: str | None) -> float:
            return float(2 ** (speaker(name).stats.pitch_mean.item() / 12))

        def utterances(words: list[Word], notices: list[str]) -> Iterator[Utterance]:
            with collecting(notices):  # not round the yield: the caller may change threads
                symbols, pace = self._symbols.symbols, options.controls.pace
                pieces = [
                    (
                        own,
                        phones,
                        self._symbols.encode(phones),
                        labels_for(own, phones, self.language),
                    )
                    for own, phones in transcribe_in_chunks(words, self.language, symbols, pace)
                ]
            for piece in pieces:
                yield Utterance(*piece, speaker(words[0].style.speaker), options.controls, notices)
                notices = []

        def lazily(
            sentences: Iterator[list[Word]], notices: list[str]
        ) -> Iterator[Iterator[Utterance]]:
            while True:
                with collecting(notices):
                    if (words := next(sentences, None)) is None:
                        return
                yield utterances(words, notices)
                notices = []

        with collecting([]) as notices:
            if not self._stored.model.melody and not options.controls.is_default_take:
                notify(log, "no melody", _NO_MELODY, self._logged)
            if isinstance(text, Book):
                document = text.document
            else:
                document = read_document(text, self.language, mean_hertz, options.text_format)
            sentences = read_sentences(document, self.language, options.lexicon, self._alphabet)
        return lazily(_with_bar(sentences, document.length) if progress else sentences, notices)

    def _utterances_to_speech(self, utterances: Iterable[Utterance]) -> Iterator[Speech]:
        for rendered in self._synthesiser.synthesise(utterances):
            yield from rendered.parts()

    def _lines_to_speech(
        self, lines: Iterable[str], options: _CheckedOptions
    ) -> Iterator[Speech | FastSpeechError]:
        waiting: list[list[Utterance] | FastSpeechError] = []
        phones = 0
        for line in lines:
            try:
                waiting.append(utterances := list(self._text_to_utterances(line, options)))
                phones += sum(len(utterance.phones) for utterance in utterances)
            except (TextError, ConfigError) as error:
                waiting.append(error)
            if phones >= BATCH_PHONES:
                yield from self._batch_to_speech(waiting)
                waiting, phones = [], 0
        yield from self._batch_to_speech(waiting)

    def _batch_to_speech(
        self, lines: Sequence[list[Utterance] | FastSpeechError]
    ) -> Iterator[Speech | FastSpeechError]:
        utterances = [utterance for line in lines if isinstance(line, list) for utterance in line]
        rendered = self._synthesiser.synthesise_in_batches(utterances)
        for line in lines:
            if isinstance(line, list):
                yield Speech.join([part for _ in line for part in next(rendered).parts()])
            else:
                yield line


def read_voice(ckpt: Path, reference: Path | None) -> VoiceFile:
    """Return the voice that a command's `ckpt` and `reference` name."""
    voice = VoiceFile.load(ckpt)
    if not reference:
        return voice
    from fastspeech.synthesis.cloning import clone

    return clone(voice, reference)


def _with_bar(sentences: Iterator[list[Word]], characters: int) -> Iterator[list[Word]]:
    """Show progress in written characters, which are known before the sentences are."""
    first = next(sentences)
    if sum(len(word.written) for word in first) >= characters:  # it is the only one
        yield from chain([first], sentences)
        return
    from tqdm import tqdm  # it is slow to import

    with tqdm(desc="Speaking", total=characters, unit="char") as bar:
        for sentence in chain([first], sentences):
            yield sentence
            bar.update(sum(len(word.written) for word in sentence))
