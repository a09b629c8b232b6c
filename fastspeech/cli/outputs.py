"""Checking where a command is to write, before it spends any time."""

from pathlib import Path

from fastspeech.common import files, ownership
from fastspeech.config import DataConfig
from fastspeech.errors import ConfigError


def check_folder(out: Path, data: DataConfig) -> None:
    """Check that the folder `out` is writable, and lies outside the corpus."""
    from fastspeech.audio.decoding import SUFFIXES

    path = (data.path or files.bundled("data/demo")).resolve()
    corpus = path.parent if path.is_file() else path
    # A lone recording is often in the working folder, where a new folder does no harm.
    beside = path.is_file() and path.suffix.lower() in SUFFIXES and out.resolve() != corpus
    if out.resolve().is_relative_to(corpus) and not beside:
        raise ConfigError(
            f"out={out} is inside the corpus, which is never written to. "
            f"Set out to a folder outside {corpus}."
        )
    check_writable(out)


def check_report(out: Path, figures: str) -> None:
    """Check that a report, and the file of figures beside it, may be written in `out`."""
    from fastspeech.pages import REPORT_NAME

    # Several commands write a report.html, and one must not take the place of another's.
    if (out / REPORT_NAME).exists() and not (out / figures).exists():
        raise ConfigError(f"{out} holds another {REPORT_NAME}. Set out to a new folder.")
    ownership.require_replaceable([out / figures, out / REPORT_NAME])


def check_writable(folder: Path) -> None:
    """Check that `folder` could be written to. It is not made, since the command may yet fail."""
    if not files.is_writable(files.nearest_existing(folder)):
        raise ConfigError(f"Cannot write to {folder}. Set out to a writable folder.")
