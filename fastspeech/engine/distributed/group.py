"""The process group of a run: ranks, devices and collectives, with or without torchrun."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from fastspeech.engine.distributed.rendezvous import Rendezvous
from fastspeech.errors import ConfigError, FastSpeechError, TrainingError
from fastspeech.ops.device import choose_device

Value = TypeVar("Value")

_TIMEOUT = timedelta(minutes=10)  # for a process that is alive but silent


@contextmanager
def _peer_errors() -> Iterator[None]:
    """Turn a failure of torch.distributed into a `TrainingError` that says how to resume."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        reason = str(error).strip().partition("\n")[0][:200]
        raise TrainingError(
            f"Lost contact with another process of this run ({reason}).\n"
            "Its own output says why. The same command resumes from the last checkpoint."
        ) from error


class Group:
    """The processes that torchrun started for one run. A lone process is a group of one.

    Rank 0 is the leader, and the only process that writes to the run's folder.
    """

    def __init__(self) -> None:
        self.rank, self.size = 0, 1
        if {"RANK", "MASTER_ADDR"} <= set(os.environ) and int(os.getenv("WORLD_SIZE", "1")) > 1:
            with _peer_errors():
                attempts = distributed.rendezvous("env://", timeout=_TIMEOUT)
                store, self.rank, self.size = next(attempts)
            self._store = distributed.PrefixStore("fastspeech", store)
            seconds = _TIMEOUT.total_seconds()
            self._rendezvous = Rendezvous(self._store, self.rank, self.size, seconds)

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def device(self, name: str) -> torch.device:
        """Return this process's device for the setting `name`. Each local rank gets its own GPU."""
        device = choose_device(name)
        if self.size == 1 or device.type != "cuda":
            return device
        index, gpus = int(os.getenv("LOCAL_RANK", "0")), torch.cuda.device_count()
        local_processes = int(os.getenv("LOCAL_WORLD_SIZE", "1"))
        if device.index is not None and local_processes > 1:
            raise ConfigError(f"device={name} would put every process on one GPU. Use device=cuda.")
        if max(index + 1, local_processes) > gpus:
            raise ConfigError(
                f"This node has more processes than GPUs. Give torchrun --nproc-per-node={gpus}."
            )
        return torch.device("cuda", index) if device.index is None else device

    def first_proposal(self, key: str, proposal: str) -> str:
        """Return the first `proposal` that any process made for `key`, even before a restart."""
        if self.size == 1:
            return proposal
        with _peer_errors():
            return self._store.compare_set(key, "", proposal).decode()

    @contextmanager
    def connected(self, device: torch.device) -> Iterator[None]:
        """Run the block in a torch process group, after waiting for every live process to join."""
        if self.size == 1:
            yield
            return
        # Gloo carries the decisions between hosts, so that none of them waits for a GPU.
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        with _peer_errors():
            store = distributed.PrefixStore(self._rendezvous.wait_for_all(), self._store)
            distributed.init_process_group(
                backend, timeout=_TIMEOUT, world_size=self.size, rank=self.rank, store=store
            )
        try:
            yield
        except BaseException:
            if device.type != "cuda":  # NCCL would wait for a collective that may never end
                distributed.destroy_process_group()
            raise
        distributed.destroy_process_group()

    def broadcast(self, make: Callable[[], Value]) -> Value:
        """Call `make` on rank 0, and return its result on every process.

        If it raises `FastSpeechError` or `OSError`, every process raises that error.
        """
        if self.size == 1:
            return make()
        payload: list[Any] = [None]
        if self.leads:
            try:
                payload = [make()]
            except (FastSpeechError, OSError) as error:
                payload = [error]
        with _peer_errors():
            distributed.broadcast_object_list(payload, device=torch.device("cpu"))
        if isinstance(payload[0], FastSpeechError | OSError):
            raise payload[0]
        return payload[0]

    def all_reduce(self, tensor: Tensor) -> None:
        """Sum `tensor` over the processes, in place. Every process gets the same bits."""
        if self.size > 1:
            with _peer_errors():
                distributed.all_reduce(tensor)

    def start_all_reduce(self, tensor: Tensor) -> Callable[[], None]:
        """Start `all_reduce` in the background, and return a function that waits for it."""
        with _peer_errors():
            work = distributed.all_reduce(tensor, async_op=True)
        return _peer_errors()(work.wait)

    def all_max(self, values: Sequence[int]) -> list[int]:
        """Return the maximum of each value over the processes. This is also a barrier."""
        if self.size == 1:
            return list(values)
        tensor = torch.tensor(values)
        with _peer_errors():
            distributed.all_reduce(tensor, distributed.ReduceOp.MAX)
        return tensor.tolist()
