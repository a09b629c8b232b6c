"""`audit`."""

import logging
from collections.abc import Sequence

log = logging.getLogger(__name__)


def audit(arguments: Sequence[str]) -> int:
    raise NotImplementedError
