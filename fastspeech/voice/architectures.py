"""The architectures that a voice file may name. A closed list lets it name no other code."""

from fastspeech.config.checks import one_of

# The name in a file, by `model.output`, which is also the head's name in `model.heads.HEADS`.
ARCHITECTURES = {"source_filter": "fastspeech-source-filter", "mel": "fastspeech-mel"}
DEFAULT_OUTPUT = "source_filter"


def check_output_name(output: str) -> None:
    """Raise `ConfigError` unless `model.output` may have this value."""
    one_of(("auto", *ARCHITECTURES), "model.output", output)
