"""Context managers that change how a model is built. Both act on the whole process."""

import pkgutil
from collections.abc import Mapping
from contextlib import ContextDecorator, ExitStack
from typing import Self

import torch


class _TemporaryChange(ContextDecorator):
    """Notes what to restore at each entry, so that one object may be nested and used again."""

    def __init__(self) -> None:
        self._undo: list[ExitStack] = []

    def _apply(self, undo: ExitStack) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        with ExitStack() as undo:  # a change that fails halfway is undone here
            self._apply(undo)
            self._undo.append(undo.pop_all())
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.pop().close()


class default_dtype(_TemporaryChange):
    """Within this block, new floating tensors and parameters have `dtype`."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self._dtype = dtype

    def _apply(self, undo: ExitStack) -> None:
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(self._dtype)


class replace_classes(_TemporaryChange):
    """Within this block, each dotted name gives another class: `{"torch.nn.GRU": FusedGRU}`.

    A name that a module took earlier, by `from torch.nn import GRU`, needs an entry of its own.
    """

    def __init__(self, replacements: Mapping[str, type]) -> None:
        super().__init__()
        self._replacements = dict(replacements)

    def _apply(self, undo: ExitStack) -> None:
        for path, replacement in self._replacements.items():
            owner_name, _, name = path.rpartition(".")
            try:
                owner = pkgutil.resolve_name(owner_name)
                original = getattr(owner, name)
            except (ImportError, AttributeError, ValueError) as error:
                raise ValueError(
                    f"There is no {path!r} to replace. Give a full name, such as 'torch.nn.GRU'."
                ) from error
            undo.callback(setattr, owner, name, original)
            setattr(owner, name, replacement)
