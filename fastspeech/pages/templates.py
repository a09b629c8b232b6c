"""From a template that extends page.html to a file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2

from fastspeech import files

REPORT_NAME = "report.html"


def fill_template(template: str | Path, **values: Any) -> str:
    """Every value is escaped."""
    template = files.as_path(template)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cut": _cut, "duration": _duration, "number": "{:,}".format}
    return environment.get_template(template.name).render(**values)


def write_text(path: str | Path, parts: Iterable[str]) -> None:
    """A page, or the figures beside it. An id can come from a file name that is not Unicode."""
    with (
        files.replacing(files.as_path(path)) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        file.writelines(parts)


def _cut(text: str, most: int = 100) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"


def _duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 60 else f"{seconds:.1f} s"
