"""The `data.*` keys, and the commands that need only a corpus."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from fastspeech.common.languages import code_page
from fastspeech.config.common import out_key
from fastspeech.config.settings import Settings, setting
from fastspeech.errors import ConfigError

LAYOUTS = (
    "auto",
    "ljspeech",
    "piper",
    "filelist",
    "vits",
    "nemo",
    "audiofolder",
    "common_voice",
    "vctk",
    "kaldi",
    "side_by_side",
    "long",
)
_NAMED_LAYOUTS = ", ".join(LAYOUTS[1:])


@dataclass(frozen=True, kw_only=True)
class DataConfig(Settings):
    """The `data.*` keys: where a corpus is, and how to read and prepare it."""

    _prefix = "data."

    path: Path | None = setting(
        None,
        "Corpus to read: a folder, its metadata file or a long recording. The default is the "
        "bundled demo.",
        synonyms=["data", "dataset", "corpus", "dir", "root"],
        topic="Corpus",
    )
    language: str = setting(
        "en-us",
        "Language of the transcripts: an eSpeak NG code, or characters to train on letters.",
        on_resume="refuse",
        synonyms=["lang"],
    )
    url: str | None = setting(
        None, "Address of a corpus's tar archive, which is downloaded if data.path is not given."
    )
    sha256: str | None = setting(None, "SHA-256 checksum of the archive at data.url.")
    cache_dir: Path | None = setting(
        None, "Folder for prepared features and downloads. The default is the user's cache folder."
    )

    layout: str = setting(
        "auto",
        f"Layout of the corpus, which auto detects: {_NAMED_LAYOUTS}.",
        choices=LAYOUTS,
        topic="Corpus metadata",
    )
    encoding: str | None = setting(
        None,
        "Encoding of text files that are not Unicode. The default is the language's Windows code "
        "page.",
        synonyms=["charset"],
    )
    audio_column: str | int | None = setting(
        None, "Name or number (from 1) of the metadata column that names the recordings."
    )
    text_column: str | int | None = setting(
        None, "Name or number (from 1) of the metadata column that holds the transcripts."
    )
    speaker_column: str | int | None = setting(
        None,
        "Name or number (from 1) of the metadata column that names the speakers. With none, the "
        "whole corpus is one speaker's.",
    )
    alignments: Path | None = setting(
        None, "Folder of TextGrids, such as MFA's, whose word boundaries the aligner keeps."
    )

    sample_rate: int = setting(
        22_050,
        "Sample rate of the voice, from 16000 to 48000 Hz. The recordings are resampled to it.",
        minimum=16_000,
        maximum=48_000,
        on_resume="refuse",
        synonyms=["sr", "sampling_rate"],
        topic="Corpus audio",
    )
    trim: bool = setting(True, "Cut the silence at both ends of each clip.", on_resume="ignore")
    level: bool = setting(
        True, "Bring the speech of every clip to the same loudness.", on_resume="ignore"
    )

    script: Path | None = setting(
        None,
        "Text or subtitles of long recordings, if they are not beside the audio.",
        synonyms=["text", "transcript", "subtitles"],
        topic="Long or untranscribed recordings",
    )
    transcribe: bool = setting(
        False, "Have a speech recogniser write the transcripts that are missing."
    )
    recogniser: str = setting(
        "auto",
        "Whisper model for data.transcribe: its name on Hugging Face, or its folder.",
        synonyms=["recognizer", "whisper", "asr"],
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.url and not re.fullmatch(r"https?://[\w.:-]+(/[!-~]*)?", self.url, re.ASCII):
            raise ConfigError(f"data.url must be an http or https address, not {self.url!r}.")
        if self.url and not re.fullmatch(r"[0-9a-fA-F]{64}", self.sha256 or ""):
            raise ConfigError("data.url needs data.sha256: the archive's checksum, in 64 digits.")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise ConfigError(
                f"data.encoding={self.encoding} is not a known encoding. "
                "Give a name such as cp1250, cp1251, gbk or shift_jis."
            ) from error

    @property
    def code_page(self) -> str:
        """The encoding of the text files that are not Unicode."""
        return self.encoding or code_page(self.language)

    def spoken_in(self, language: str) -> "DataConfig":
        """Return these settings with a voice's language, or raise if the user gave another."""
        if self.language not in (DataConfig.language, language):
            raise ConfigError(f"This voice speaks {language}. Leave out data.language.")
        return replace(self, language=language)

    def fitting(self, sample_rate: int) -> "DataConfig":
        """Return these settings with a voice's sample rate, or raise if the user gave another."""
        if self.sample_rate not in (DataConfig.sample_rate, sample_rate):
            raise ConfigError(f"This voice speaks at {sample_rate} Hz. Leave out data.sample_rate.")
        return replace(self, sample_rate=sample_rate)


@dataclass(frozen=True, kw_only=True)
class PrepareConfig(Settings):
    """Fill the feature cache ahead of training. It needs no GPU.
    Example: python -m fastspeech prepare data.path=my_recordings
    """

    _takes_experiments = True

    data: DataConfig


@dataclass(frozen=True, kw_only=True)
class AuditConfig(Settings):
    """Check a corpus for problems, and write clips.jsonl and report.html.
    Example: python -m fastspeech audit data.path=my_recordings out=audit
    """

    out: Path = out_key("Folder for the report, outside the corpus.")
    data: DataConfig


@dataclass(frozen=True, kw_only=True)
class AlignConfig(Settings):
    """Write a Praat TextGrid of words and phones for each clip.
    Example: python -m fastspeech align data.path=my_recordings out=alignments
    """

    out: Path = out_key("Folder for the TextGrids.")
    data: DataConfig


@dataclass(frozen=True, kw_only=True)
class SplitConfig(Settings):
    """Cut long recordings into a corpus of clips, with segments.jsonl and report.html.
    Example: python -m fastspeech split data.path=chapter.m4a data.script=book.txt out=clips
    """

    out: Path = out_key("Folder for the new corpus of clips.")
    data: DataConfig
