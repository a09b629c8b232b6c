"""A loaded voice that speaks."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TypedDict, Unpack

import torch
from tqdm import tqdm

from fastspeech import modes
from fastspeech.common import files
from fastspeech.common.notices import collecting
from fastspeech.config import STARTER, PrecisionConfig
from fastspeech.config.synthesis import SynthesisOptions, check_text_format
from fastspeech.errors import ConfigError, FastSpeechError, TextError
from fastspeech.ops.device import choose_device
from fastspeech.synthesis.plan import Plan, edited_utterances, make_plan
from fastspeech.synthesis.speakers import Speakers, find_speakers
from fastspeech.synthesis.speech import Speech
from fastspeech.synthesis.synthesiser import BATCH_PHONES, Synthesiser
from fastspeech.synthesis.utterance import Utterance
from fastspeech.text import CHARACTERS, Lexicon, SymbolTable, Word, read_sentences, warm_up
from fastspeech.text.alphabet import Alphabet
from fastspeech.text.decoding import as_lines
from fastspeech.text.markup.formats import read_document
from fastspeech.text.sentences import transcribe_in_pieces
from fastspeech.utils import Precision
from fastspeech.vocoders.loading import AUTO
from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)


class Options(TypedDict, total=False):
    """What every way of speaking takes."""

    pace: float  # 2 is twice as fast
    pitch: float  # semitones
    pitch_range: float  # 0 is flat
    energy: float  # decibels
    speaker: Speakers | None  # several are blended
    lexicon: str | Path | Mapping[str, str] | Lexicon | None
    text_format: str  # auto, plain, ssml or markdown


@dataclass(frozen=True)
class _Request:
    delivery: SynthesisOptions
    speakers: tuple[int, ...]
    lexicon: Lexicon | None
    text_format: str


class Voice:
    def __init__(
        self,
        stored: VoiceFile,
        device: torch.device,
        precision: Precision,
        vocoder: str | Path = AUTO,
    ) -> None:
        self.language = stored.language
        self.speakers = [speaker.name for speaker in stored.speakers]
        self._symbols = SymbolTable(stored.symbols)
        self._alphabet = Alphabet(stored.symbols) if stored.language == CHARACTERS else None
        self._synthesiser = Synthesiser(stored, device, precision, vocoder)
        self.sample_rate = stored.mel.sample_rate
        warm_up(self.language)

    @classmethod
    def load(
        cls,
        path: str | Path = STARTER,
        *,
        device: str = "auto",
        precision: str | PrecisionConfig = "auto",
        vocoder: str | Path = AUTO,
    ) -> "Voice":
        """`path` is a run folder, a checkpoint or a voice file. Any voice runs in any mode."""
        stored, where = VoiceFile.load(path), choose_device(device)
        if isinstance(precision, str):
            asked = None if precision == "auto" else modes.named(precision)
        else:
            asked = precision
        return cls(stored, where, modes.build(modes.choose(asked, where)), vocoder)

    def speak(self, text: str, *, progress: bool = False, **options: Unpack[Options]) -> Speech:
        """Speak all of `text`, which is plain, Markdown or SSML."""
        return Speech.join(list(self._say(self._read(text, self._request(**options), progress))))

    def stream(self, text: str, **options: Unpack[Options]) -> Iterator[Speech]:
        """The same speech as `speak`, a sentence at a time, each with times from its own start.

        A listener waits for the first, so if that is long, Griffin-Lim gives it fewer iterations.
        A long break comes as silent parts of a few seconds.
        """
        return self._say(self._read(text, self._request(**options)), hurry=True)

    def plan(self, text: str, **options: Unpack[Options]) -> Plan:
        """The duration, pitch and energy that `speak` would give each phone, to edit."""
        synthesiser, utterances = self._synthesiser, self._read(text, self._request(**options))
        measured = [(utterance, synthesiser.measure(utterance)) for utterance in utterances]
        return make_plan(measured, synthesiser.fingerprint, synthesiser.settings.frame_seconds)

    def render(self, plan: Plan) -> Speech:
        """Speak a plan of this voice. With no edit, it gives the samples that `speak` gives."""
        own, frame_seconds = self._synthesiser.fingerprint, self._synthesiser.settings.frame_seconds
        return Speech.join(list(self._say(edited_utterances(plan, own, frame_seconds))))

    def speak_to_file(
        self,
        text: str,
        path: str | Path,
        *,
        progress: bool = False,
        sample_rate: int | None = None,
        side_files: bool = True,
        overwrite: bool = False,
        **options: Unpack[Options],
    ) -> float:
        """As `speak(text).save(path)`, but holding one sentence at a time. Returns the seconds."""
        from fastspeech.synthesis.outputs.saving import save

        parts = self._say(self._read(text, self._request(**options), progress))
        settings = self._synthesiser.settings
        return save(parts, files.as_path(path), settings, sample_rate, side_files, overwrite)

    def speak_lines(
        self, lines: str | Iterable[str], **options: Unpack[Options]
    ) -> Iterator[Speech | FastSpeechError]:
        """For each line in turn, its speech or what is wrong with it. The model takes batches.

        One string stands for its lines that are not blank.
        """
        return self._speak_lines(as_lines(lines), self._request(**options))

    def _say(self, utterances: Iterable[Utterance], hurry: bool = False) -> Iterator[Speech]:
        for index, utterance in enumerate(utterances):
            yield from self._synthesiser.say(utterance, hurry and not index).parts()

    def _speak_lines(
        self, lines: Iterable[str], request: _Request
    ) -> Iterator[Speech | FastSpeechError]:
        waiting: list[list[Utterance] | FastSpeechError] = []
        phones = 0
        for line in lines:
            try:
                waiting.append(utterances := list(self._read(line, request)))
                phones += sum(len(utterance.phones) for utterance in utterances)
            except (TextError, ConfigError) as error:
                waiting.append(error)
            if phones >= BATCH_PHONES:
                yield from self._say_lines(waiting)
                waiting, phones = [], 0
        yield from self._say_lines(waiting)

    def _say_lines(
        self, lines: Sequence[list[Utterance] | FastSpeechError]
    ) -> Iterator[Speech | FastSpeechError]:
        utterances = [utterance for line in lines if isinstance(line, list) for utterance in line]
        said = self._synthesiser.say_in_batches(utterances)
        for line in lines:
            if isinstance(line, list):
                yield Speech.join([part for _ in line for part in next(said).parts()])
            else:
                yield line

    def _request(
        self,
        speaker: Speakers | None = None,
        lexicon: str | Path | Mapping[str, str] | Lexicon | None = None,
        text_format: str = "auto",
        **controls: float,
    ) -> _Request:
        check_text_format(text_format)
        delivery = SynthesisOptions(**controls)
        if speaker is None and len(self.speakers) > 1:
            log.info(f"Speaking as {self.speakers[0]}. Choose another with speaker=NAME.")
        if isinstance(lexicon, str | Path):
            lexicon = Lexicon.load(lexicon, self.language)
        elif isinstance(lexicon, Mapping):
            lexicon = Lexicon(lexicon)
        speakers = (0,) if speaker is None else find_speakers(speaker, self.speakers)
        return _Request(delivery, speakers, lexicon, text_format)

    def _read(self, text: str, request: _Request, progress: bool = False) -> Iterator[Utterance]:
        """Mistakes in the markup, and a text with no words, are raised now. The rest is lazy."""

        def speakers(name: str | None) -> tuple[int, ...]:
            return request.speakers if name is None else find_speakers(name, self.speakers)

        def usual_pitch(name: str | None) -> float:
            return self._synthesiser.usual_pitch(speakers(name))

        def utterances(sentences: Iterator[list[Word]], notices: list[str]) -> Iterator[Utterance]:
            while True:
                with collecting(notices):  # not round the yield: the caller may change threads
                    if (words := next(sentences, None)) is None:
                        return
                    symbols, pace = self._symbols.symbols, request.delivery.pace
                    pieces = [
                        (own, phones, torch.from_numpy(self._symbols.encode(phones)))
                        for own, phones in transcribe_in_pieces(words, self.language, symbols, pace)
                    ]
                who = speakers(words[0].style.speaker)
                for piece in pieces:
                    yield Utterance(*piece, who, request.delivery, notices)
                    notices = []

        with collecting([]) as notices:
            document = read_document(text, self.language, usual_pitch, request.text_format)
            sentences = read_sentences(document, self.language, request.lexicon, self._alphabet)
        return utterances(_with_bar(sentences, document.length) if progress else sentences, notices)


def _with_bar(sentences: Iterator[list[Word]], characters: int) -> Iterator[list[Word]]:
    """The bar counts written characters, which are known before the sentences are."""
    first = next(sentences)
    only = sum(len(word.written) for word in first) >= characters
    with tqdm(desc="Speaking", total=characters, unit="char", disable=only) as bar:
        for sentence in chain([first], sentences):
            yield sentence
            bar.update(sum(len(word.written) for word in sentence))
