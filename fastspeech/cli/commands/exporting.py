"""`export`."""

import logging
from collections.abc import Sequence

log = logging.getLogger(__name__)


def export(arguments: Sequence[str]) -> int:
    raise NotImplementedError
