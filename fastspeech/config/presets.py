"""Reading presets: the files of a group in `conf/`, such as `model/small.yaml`."""

from typing import Any

from fastspeech.common import files
from fastspeech.config.checks import one_of


def preset_names(group: str) -> list[str]:
    return sorted(path.stem for path in (files.bundled("conf") / group).glob("*.yaml"))


def preset(group: str, name: str) -> dict[str, Any]:
    """Return the keys of `conf/<group>/<name>.yaml`, for a choice made without Hydra."""
    import yaml  # it is slow to import

    one_of(preset_names(group), group, name)
    return yaml.safe_load((files.bundled("conf") / group / f"{name}.yaml").read_bytes())
