"""Context managers that change how a model is built. Both act on the whole process."""

import pkgutil
from collections.abc import Mapping
from contextlib import ContextDecorator, ExitStack
from typing import Self

import torch


class _TemporaryChange(ContextDecorator):
    """A reusable, nestable context manager. Each entry records how to undo its own change."""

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
    """A context manager and decorator in which new floating tensors and parameters have `dtype`.

    It affects every thread of the process.
    """

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self._dtype = dtype

    def _apply(self, undo: ExitStack) -> None:
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(self._dtype)


class replace_classes(_TemporaryChange):
    """A context manager and decorator in which each dotted name refers to another class.

    It affects every thread of the process. A name that a module imported earlier, as with
    `from torch.nn import GRU`, needs an entry of its own. An unknown name raises `ValueError`.

    Example:
        with replace_classes({"torch.nn.GRU": FusedGRU}):
            model = Tagger()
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
