"""What `--help` prints."""

import re
from collections.abc import Iterator, Sequence

from fastspeech import files


def help_text(command: str) -> str:
    """The comments of `conf/<command>.yaml` are the command's help, so the two cannot drift."""
    lines = (files.bundled("conf") / f"{command}.yaml").read_text(encoding="utf-8").splitlines()
    about = [line[2:] for line in lines if line.startswith("#")]
    keys = list(_documented_keys(lines, ""))
    if not keys:
        return "\n".join(about)
    width = max(len(key) for key, _ in keys) + 2
    return "\n".join([*about, "", "Keys:", *(f"  {key:{width}}{text}" for key, text in keys)])


def _documented_keys(lines: Sequence[str], prefix: str) -> Iterator[tuple[str, str]]:
    section = prefix
    for line in lines:
        if line == "  - data: default":
            data = (files.bundled("conf") / "data/default.yaml").read_text(encoding="utf-8")
            yield from _documented_keys(data.splitlines(), "data.")
        elif heading := re.fullmatch(r"(\w+):", line):
            section = f"{heading[1]}."
        elif entry := re.fullmatch(r"( *)(- )?(\w+): (\S+) +# (.*)", line):
            indent, group, key, default, text = entry.groups()
            key = (section if indent and not group else prefix) + key
            yield f"{key}={'' if default in ('null', '???') else default}", text
