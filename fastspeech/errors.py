"""Errors that a user can put right. Each message names the cause and the remedy."""

FORBIDDEN = "no permission to read"  # the reason of a clip whose audio or text may not be read


class FastSpeechError(Exception):
    """The base of this package's errors, which commands print without a traceback."""


class ConfigError(FastSpeechError):
    """A wrong key, value or combination of settings."""


class CorpusError(FastSpeechError):
    """A corpus that cannot be found or used."""


class AudioError(FastSpeechError):
    """A recording that cannot be used, with a short `reason` to count it under."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(f"{reason} ({detail})")
        self.reason = reason
        self.detail = detail


class TextError(FastSpeechError):
    """Text that cannot be read or spoken."""


class NoWordsError(TextError):
    """Text with nothing that the voice can say."""


class VoiceError(FastSpeechError):
    """A voice or checkpoint that cannot be found or loaded."""


class NewerFormatError(VoiceError):
    """A file that is whole, but that a later release wrote."""


class UnreadableError(VoiceError):
    """A voice or checkpoint that the system does not let us read. It may well be whole."""


class DamagedFileError(FastSpeechError):
    """A stored file that is cut short, altered, or of another format."""


class KernelError(FastSpeechError):
    """Native kernels that fail to build or disagree with their references."""


class TrainingError(FastSpeechError):
    """A run that cannot start or go on."""
