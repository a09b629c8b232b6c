"""The settings that say how to read a corpus, where its files cannot tell."""

from dataclasses import dataclass

from fastspeech.config import DataConfig


@dataclass(frozen=True)
class Hints:
    """The `data.*` keys that the layouts' readers use, each under its own name."""

    encoding: str | None = None
    audio_column: str | int | None = None
    text_column: str | int | None = None
    speaker_column: str | int | None = None
    layout: str = "auto"

    @classmethod
    def of(cls, config: DataConfig) -> "Hints":
        return cls(
            config.code_page,
            config.audio_column,
            config.text_column,
            config.speaker_column,
            config.layout,
        )

    @property
    def one_speaker(self) -> bool:
        return str(self.speaker_column).lower() == "none" and self.speaker_column is not None

    @property
    def columns(self) -> dict[str, str | int]:
        """The name or number of each column that the user has given, by its role."""
        speaker = None if self.one_speaker else self.speaker_column
        given = {"audio": self.audio_column, "text": self.text_column, "speaker": speaker}
        return {role: column for role, column in given.items() if column is not None}


NO_HINTS = Hints()
