"""Reading and writing a voice file. Its arrays are NumPy's, so this needs no torch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fastspeech.audio import MelSettings
from fastspeech.common import files
from fastspeech.common.speaker_names import OwnName, own_name
from fastspeech.common.tensor_file import TensorFile
from fastspeech.config import ModelConfig
from fastspeech.errors import ConfigError, DamagedFileError, NewerFormatError, VoiceError
from fastspeech.voice.architectures import ARCHITECTURES
from fastspeech.voice.graphs import Graphs
from fastspeech.voice.locating import REMEDY, locate
from fastspeech.voice.migrations import migrate

VOICE_VERSION = 3
WEIGHTS_PREFIX = "model."
# The weights that have a row for each speaker. Only a model that reads profiles has the last.
SPEAKER_WEIGHTS = "speakers.embedding.weight", "speakers.frame_mean", "speakers.profile"
EMBEDDINGS, FRAME_MEANS, PROFILES = SPEAKER_WEIGHTS
SYMBOL_EMBEDDINGS = "encoder.symbol.weight"
_DOCUMENT = "fastspeech.voice"
_SAMPLE_RATES = range(1000, 384_001)


@dataclass(frozen=True)
class SpeakerInfo:
    """A speaker's name, and the statistics that make their pitch and energy standard scores."""

    name: str
    pitch_mean: float  # semitones above 1 Hz
    pitch_deviation: float
    energy_mean: float  # decibels
    energy_deviation: float


@dataclass(frozen=True)
class VoiceInfo:
    """What a voice is called, who made it, and on what terms. `None` is not stated."""

    name: str | None = None
    author: str | None = None
    licence: str | None = None
    credits: tuple[str, ...] = ()  # sentences that credit the training data

    def derived(self) -> "VoiceInfo":
        """Return the credits of a voice that is made from this one, which name this one's terms.

        The licence is not passed on, since only the new speaker can grant their voice to others.
        """
        by = f" by {self.author}" if self.author else ""
        terms = f", under {self.licence}" if self.licence else ""
        source = f"Made from the voice {self.name or 'with no name'}{by}{terms}."
        return VoiceInfo(credits=(*self.credits, source) if by or terms else self.credits)


@dataclass(frozen=True)
class VoiceFile:
    """The contents of a voice file, for `Voice` to speak with or `load_model` to build from."""

    model: ModelConfig
    mel: MelSettings
    language: str
    symbols: tuple[str, ...]
    speakers: tuple[SpeakerInfo, ...]
    filterbank: np.ndarray  # [bands, bins]
    weights: Mapping[str, np.ndarray]  # fp32, whatever the precision of training
    architecture: str = ""  # follows from `model.output`
    source: str = field(default="This voice", compare=False)  # what messages call it
    info: VoiceInfo = field(default_factory=VoiceInfo)
    can_clone: bool = False  # whether it has learnt to speak from a profile alone
    graphs: Graphs | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "architecture", ARCHITECTURES[self.model.output])

    @property
    def unnamed_speaker(self) -> OwnName | None:
        """The speaker of recordings that name none, if `voice.name` has named one."""
        return own_name(speaker.name for speaker in self.speakers)

    def with_speakers(self, numbers: Sequence[int]) -> "VoiceFile":
        """Return this voice with only these of its speakers, in this order."""
        rows = {k: self.weights[k][list(numbers)] for k in SPEAKER_WEIGHTS if k in self.weights}
        speakers = tuple(self.speakers[number] for number in numbers)
        return replace(self, speakers=speakers, weights={**self.weights, **rows})

    def mismatch(self) -> VoiceError:
        """Return the error for weights that are not those of its model."""
        return VoiceError(f"{self.source} has weights that do not fit its settings. {REMEDY}")

    def as_file(self) -> TensorFile:
        """Return the arrays and the JSON as they are stored."""
        sizes = asdict(self.model)
        del sizes["output"]  # the architecture says it
        description = {
            "version": VOICE_VERSION,
            "architecture": self.architecture,
            "model": sizes,
            "mel": asdict(self.mel),
            "language": self.language,
            "symbols": self.symbols,
            "speakers": [asdict(speaker) for speaker in self.speakers],
            "unnamed_speaker": self.unnamed_speaker,
            "info": asdict(self.info),
            "can_clone": self.can_clone,
        }
        weights = {WEIGHTS_PREFIX + name: weight for name, weight in self.weights.items()}
        graphs = self.graphs.as_file() if self.graphs else TensorFile({})
        return TensorFile(
            {"filterbank": self.filterbank, **weights, **graphs.tensors},
            {_DOCUMENT: description, **graphs.documents},
        )

    def save(
        self,
        path: str | Path,
        tensors: Mapping[str, np.ndarray] | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        """Write the voice to `path`, with any further `tensors` and `metadata` of the caller's."""
        file = self.as_file()
        file.tensors.update(tensors or {})
        file.save(files.as_path(path), metadata)

    @classmethod
    def load(cls, path: str | Path) -> "VoiceFile":
        """Read the voice in a run folder, checkpoint, voice file or ONNX export, or `starter`."""
        path = locate(files.as_path(path))
        try:
            return cls.from_file(_read(path), path)
        except DamagedFileError as error:
            message = f"{path} is not a fastspeech voice, or is cut short. {REMEDY}"
            raise VoiceError(message) from error

    @classmethod
    def from_file(cls, file: TensorFile, path: Path) -> "VoiceFile":
        """Check and migrate what was read from `path`, in any version of the format."""
        file.require(_DOCUMENT, VOICE_VERSION, path)
        graphs = Graphs.from_file(file)
        arrays = {name: np.asarray(tensor) for name, tensor in file.tensors.items()}
        file = TensorFile(arrays, {_DOCUMENT: dict(file.documents[_DOCUMENT])})
        try:
            migrate(file)
            description = file.documents[_DOCUMENT]
            speakers = (SpeakerInfo(**speaker) for speaker in description["speakers"])
            voice = cls(
                ModelConfig(**description["model"], output=_output(description, path)),
                MelSettings(**description["mel"]),
                description["language"],
                tuple(description["symbols"]),
                with_own_name(speakers, description.get("unnamed_speaker")),
                file.tensors["filterbank"],
                file.under(WEIGHTS_PREFIX),
                source=str(path),
                info=_read_info(description.get("info", {})),
                can_clone=description.get("can_clone") is True,
                graphs=graphs,
            )
            _check_contents(voice)
            _check_mel(voice.mel, voice.filterbank)
        except (AttributeError, LookupError, TypeError, ValueError, ConfigError) as error:
            raise VoiceError(f"{path} has damaged settings ({error}). {REMEDY}") from error
        return voice


def with_own_name(speakers: Iterable[SpeakerInfo], name: str | None) -> tuple[SpeakerInfo, ...]:
    """Return the speakers with `name`, and no other, marked as that of unnamed recordings."""
    marked = (replace(s, name=str(s.name)) if isinstance(s.name, OwnName) else s for s in speakers)
    return tuple(replace(s, name=OwnName(name)) if s.name == name else s for s in marked)


def is_voice_file(path: Path) -> bool:
    """Return whether `path` is a file that loads as a voice."""
    try:
        return path.is_file() and bool(VoiceFile.load(path))
    except VoiceError:
        return False


def _read(path: Path) -> TensorFile:
    try:
        return TensorFile.load(path, _is_of_voice, "numpy")
    except DamagedFileError:
        if path.suffix.lower() != ".onnx":
            raise
    from fastspeech.voice import onnx_export

    return onnx_export.read(path)


def _is_of_voice(tensor: str) -> bool:
    return tensor.startswith(("filterbank", WEIGHTS_PREFIX)) or Graphs.has_tensor(tensor)


def _read_info(stored: Mapping[str, Any]) -> VoiceInfo:
    stated = {key: stored.get(key) for key in ("name", "author", "licence")}
    credits = stored.get("credits", ())
    if not isinstance(credits, list | tuple):
        raise ValueError("its credits are not a list")
    for text in (*(each for each in stated.values() if each is not None), *credits):
        if not isinstance(text, str):
            raise ValueError("its name, author, licence or credits are not text")
        text.encode()  # JSON can spell half of a surrogate pair, which no export could hold
    return VoiceInfo(**stated, credits=tuple(credits))


def _output(description: Mapping[str, str], path: Path) -> str:
    """Return the `model.output` of the architecture that a file names."""
    for output, architecture in ARCHITECTURES.items():
        if architecture == description["architecture"]:
            return output
    raise NewerFormatError(
        f"{path} has the architecture {description['architecture']!r}, and this release knows only "
        f"{', '.join(ARCHITECTURES.values())}. Upgrade fastspeech."
    )


def _check_contents(voice: VoiceFile) -> None:
    names = voice.language, *voice.symbols, *(speaker.name for speaker in voice.speakers)
    if not (voice.symbols and voice.speakers and all(isinstance(name, str) for name in names)):
        raise ValueError("it lacks a language, symbols or speakers")
    if not all(isinstance(n, int | float) for each in voice.speakers for n in astuple(each)[1:]):
        raise ValueError("a speaker's statistics are not numbers")
    if voice.can_clone and not set(SPEAKER_WEIGHTS) <= voice.weights.keys():
        raise ValueError("it says that it can clone, and has no profiles")
    kinds = {weight.dtype.kind for weight in voice.weights.values()}
    if voice.filterbank.dtype != np.float32 or kinds - {"f"}:
        raise ValueError("a tensor has the wrong type")


def _check_mel(mel: MelSettings, filterbank: np.ndarray) -> None:
    if not all(isinstance(size, int) for size in (mel.sample_rate, mel.fft_size, mel.hop)):
        raise ValueError("the mel's sizes are not whole numbers")
    if filterbank.shape != (mel.bands, mel.fft_size // 2 + 1):
        raise ValueError("the mel's sizes are not those of its filters")
    if mel.sample_rate not in _SAMPLE_RATES or not 0 < mel.hop <= mel.fft_size:
        raise ValueError("the mel's rate or hop is out of range")
