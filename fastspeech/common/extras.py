"""Checking for the optional packages that an extra installs."""

from importlib.util import find_spec

from fastspeech.errors import ConfigError


def is_installed(*packages: str) -> bool:
    """Return whether all of these can be imported, without importing any."""
    return all(map(find_spec, packages))


def needs_extra(purpose: str, extra: str, *packages: str) -> str:
    """Return the message that `purpose` needs an extra, with the command that installs it."""
    return f"{purpose} needs the {extra} extra. Run: pip install {' '.join(packages)}"


def require_extra(purpose: str, extra: str, *packages: str) -> None:
    if not is_installed(*packages):
        raise ConfigError(needs_extra(purpose, extra, *packages))
