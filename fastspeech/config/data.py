"""The `data.*` keys, and the commands that need only a corpus."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from fastspeech.config.code_pages import code_page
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


@dataclass(frozen=True, kw_only=True)
class DataConfig(Settings):
    _prefix = "data."

    path: Path | None = setting(
        None,
        "a corpus folder, its metadata file or a long recording; the demo by default",
        synonyms=["data", "dataset", "corpus", "dir", "root"],
    )
    layout: str = setting("auto", f"{', '.join(LAYOUTS[1:-1])} or {LAYOUTS[-1]}", choices=LAYOUTS)
    language: str = setting(
        "en-us", "an eSpeak NG language, or characters", on_resume="refuse", synonyms=["lang"]
    )
    cache_dir: Path | None = setting(
        None, "for prepared features and downloads; the user's cache folder if not given"
    )
    trim: bool = setting(True, "cut the silence at each clip's ends", on_resume="ignore")
    level: bool = setting(True, "bring every clip's speech to one loudness", on_resume="ignore")
    alignments: Path | None = setting(
        None, "a folder of TextGrids, such as MFA's, whose word boundaries are kept"
    )
    url: str | None = setting(
        None, "a tar archive of a corpus, downloaded if data.path is not given"
    )
    sha256: str | None = setting(None, "that archive's checksum")
    sample_rate: int = setting(
        22_050,
        "of the voice, from 16000 to 48000; the recordings are resampled to it",
        least=16_000,
        most=48_000,
        on_resume="refuse",
        synonyms=["sr", "sampling_rate"],
    )
    encoding: str | None = setting(
        None,
        "of the text files that are not Unicode; the language's Windows code page if not given",
        synonyms=["charset"],
    )
    audio_column: str | int | None = setting(
        None, "the name or number (from 1) of the metadata's column that names the recordings"
    )
    text_column: str | int | None = setting(None, "likewise, of the transcripts")
    speaker_column: str | int | None = setting(
        None, "likewise, of the speakers; none makes any corpus one speaker's"
    )
    script: Path | None = setting(
        None,
        "the text or subtitles of long recordings, if it is not beside them",
        synonyms=["text", "transcript", "subtitles"],
    )
    transcribe: bool = setting(False, "have a recogniser write the transcripts that are missing")
    recogniser: str = setting(
        "auto",
        "for data.transcribe: a Whisper model's name on Hugging Face, or its folder",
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
        """For a command that takes its language from a voice."""
        if self.language not in (DataConfig.language, language):
            raise ConfigError(f"This voice speaks {language}. Leave out data.language.")
        return replace(self, language=language)

    def fitting(self, sample_rate: int) -> "DataConfig":
        """For a command that takes its sample rate from a voice."""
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
    """Check a corpus: clips.jsonl and report.html.
    Example: python -m fastspeech audit data.path=my_recordings out=audit
    """

    data: DataConfig
    out: Path = out_key("the folder to write to, outside the corpus")


@dataclass(frozen=True, kw_only=True)
class AlignConfig(Settings):
    """Write a Praat TextGrid of words and phones for each clip.
    Example: python -m fastspeech align data.path=my_recordings out=alignments
    """

    data: DataConfig
    out: Path = out_key("the folder to write to")


@dataclass(frozen=True, kw_only=True)
class SplitConfig(Settings):
    """Cut long recordings into a corpus of clips, with segments.jsonl and report.html.
    Example: python -m fastspeech split data.path=chapter.m4a data.script=book.txt out=clips
    """

    data: DataConfig
    out: Path = out_key("the folder to write to")
