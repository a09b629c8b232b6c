"""Importing a package that names a module which it does not need, and which may not load."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


def import_with_stand_in(name: str, unneeded: str, **attributes: Any) -> Any:
    """Import the module `name`, while a module with only `attributes` stands in for `unneeded`."""
    stand_in = ModuleType(unneeded)
    vars(stand_in).update(attributes)
    sys.modules.setdefault(unneeded, stand_in)
    try:
        return import_module(name)
    finally:
        if sys.modules[unneeded] is stand_in:
            del sys.modules[unneeded]
