"""Filling a template that extends page.html, and writing the page and its JSON Lines."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2

from fastspeech.common import files, ownership

REPORT_NAME = "report.html"
# JSON allows these in a string, but many readers of lines would break at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def fill_template(template: str | Path, **values: Any) -> str:
    """Render a Jinja template with `values`, each of which is escaped."""
    template = files.as_path(template)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cut": _truncate, "duration": _format_duration, "number": "{:,}".format}
    return environment.get_template(template.name).render(**values)


def write_text(path: str | Path, parts: Iterable[str]) -> None:
    """Write `parts` as one UTF-8 file, atomically, and record the file as ours.

    What is not Unicode is escaped: an id can come from a file name in any encoding.
    """
    with (
        ownership.writing(files.as_path(path)) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        file.writelines(parts)


def json_line(row: dict[str, Any]) -> str:
    return json.dumps(row, ensure_ascii=False).translate(_LINE_BREAKS) + "\n"


def _truncate(text: str, limit: int = 100) -> str:
    return (
        text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit:,} more characters)"
    )


def _format_duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 60 else f"{seconds:.1f} s"
