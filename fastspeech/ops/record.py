"""Frozen dataclasses of tensors, nested or not, that move as one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

Value = TypeVar("Value")


@dataclass(frozen=True)
class Record:
    """A frozen dataclass whose tensors, in nested records and dictionaries too, move together."""

    def _parts(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {k: v for k, v in values.items() if isinstance(v, Tensor | Record | dict)}

    def tensors(self) -> Iterator[Tensor]:
        for part in self._parts().values():
            yield from tensors_in(part)

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return replace(self, **map_tensors(change, self._parts()))

    def to(self, device: torch.device | str) -> Self:
        return to_device(self, device)


def tensors_in(value: Any) -> Iterator[Tensor]:
    """Yield every tensor in nested records, dictionaries, lists and tuples."""
    for leaf in tree_leaves(value):
        if isinstance(leaf, Record):
            yield from leaf.tensors()
        elif isinstance(leaf, Tensor):
            yield leaf


def map_tensors(change: Callable[[Tensor], Tensor], value: Value) -> Value:
    """Return a copy of a nested value with `change` applied to every tensor."""

    def changed(leaf: Any) -> Any:
        if isinstance(leaf, Record):
            return leaf.map(change)
        return change(leaf) if isinstance(leaf, Tensor) else leaf

    return tree_map(changed, value)


def to_device(value: Value, device: torch.device | str) -> Value:
    """Move every tensor in a nested value to `device`.

    Only copies to a GPU are asynchronous, since a copy from one could be read before it is done.
    """
    later = torch.device(device).type == "cuda"
    return map_tensors(lambda tensor: tensor.to(device, non_blocking=later), value)
