"""Stand-ins for `torch.cuda`, and for the parts of torch that ask where a tensor really is."""

from collections.abc import Callable
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any, Self

import torch
from torch import distributed

from tools.simulated_cuda import graphs, rules
from tools.simulated_cuda.memory import GPU, GPU_COUNT, names_gpu

_PROPERTIES = SimpleNamespace(name="Simulated H100", major=9, minor=0, total_memory=80 << 30)


class Stream:
    """A stream whose work runs at once, so that there is never anything to wait for."""

    cuda_stream = 0

    def wait_stream(self, stream: "Stream") -> None:
        pass

    def wait_event(self, event: "Event") -> None:
        if not event.recorded:
            raise RuntimeError("A stream waits for an event that was never recorded.")


class Event:
    recorded = False

    def __new__(cls, external: bool = False) -> Self:
        return super().__new__(cls)

    def record(self) -> None:
        self.recorded = True


class Generator(torch.Generator):
    device: Any = None

    def __new__(cls, device: torch.device | str = "cpu") -> Self:
        generator = super().__new__(cls)
        generator.device = GPU if names_gpu(device) else torch.device(device)
        return generator


def _set_sync_debug_mode(mode: int | str) -> None:
    rules.waiting.forbidden_by = "the sync debug mode is error" if mode in (2, "error") else None


def _returning(value: object) -> Callable[..., Any]:
    return lambda *_, **__: value


def install() -> None:
    constants = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": GPU_COUNT,
        "current_device": GPU.index,
        "current_stream": Stream(),
        "get_device_name": _PROPERTIES.name,
        "get_device_capability": (_PROPERTIES.major, _PROPERTIES.minor),
        "get_device_properties": _PROPERTIES,
        "mem_get_info": (_PROPERTIES.total_memory,) * 2,
        "max_memory_allocated": 0,
        "stream": nullcontext(),
    }
    vars(torch.cuda).update(
        {name: _returning(value) for name, value in constants.items()},
        Stream=Stream,
        Event=Event,
        CUDAGraph=graphs.CUDAGraph,
        graph=graphs.graph,
        device=lambda device: nullcontext(names_gpu(device)),
        synchronize=lambda device=None: rules.wait_for_device("synchronize"),
        get_sync_debug_mode=lambda: 2 if rules.waiting.forbidden_by else 0,
        set_sync_debug_mode=_set_sync_debug_mode,
        manual_seed=torch.default_generator.manual_seed,
        manual_seed_all=torch.default_generator.manual_seed,
        nvtx=SimpleNamespace(range=nullcontext),
    )
    vars(torch)["Generator"] = Generator
    # A CUDA build of torch would otherwise look for its driver, at each step of an optimizer.
    vars(torch.accelerator)["current_accelerator"] = _returning(None)

    start_group = distributed.init_process_group
    vars(distributed)["init_process_group"] = lambda _, **rest: start_group("gloo", **rest)

    group_tensors = torch.optim.Optimizer._group_tensors_by_device_and_dtype

    def by_simulated_device(*args: Any, **kwargs: Any) -> dict[Any, Any]:
        groups = group_tensors(*args, **kwargs).items()
        return {(group[0][0][0].device, dtype): group for (_, dtype), group in groups}  # type: ignore[union-attr]

    torch.optim.Optimizer._group_tensors_by_device_and_dtype = staticmethod(by_simulated_device)  # type: ignore[method-assign]
