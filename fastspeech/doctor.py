"""The `doctor` report: what this machine supports, and a check of every kernel on each device."""

import platform
import textwrap
from collections.abc import Callable

import torch

from fastspeech import modes
from fastspeech.errors import KernelError
from fastspeech.ops import selfcheck
from fastspeech.ops.native import compilers
from fastspeech.ops.native.build import Build
from fastspeech.ops.native.matmul_backend import fastest_matmul_backend
from fastspeech.utils.capability import cpu_has_bf16_units


def _show(label: str, text: str) -> None:
    print(f"  {label:12}{textwrap.indent(text, ' ' * 14).lstrip()}", flush=True)


def _compiler(find: Callable[[], list[str]]) -> str:
    try:
        command = find()
        return f"{' '.join(command)}: {compilers.version(command)}"
    except KernelError as error:
        return str(error)


def _gpus() -> list[torch.device]:
    if torch.cuda.is_available():
        return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    return []


def _why_no_gpu() -> str:
    if torch.version.cuda is None:
        return "none: this PyTorch was built without CUDA"
    return "none: check nvidia-smi, CUDA_VISIBLE_DEVICES and, in Docker, --gpus all"


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        gpu = torch.cuda.get_device_properties(device)
        memory = gpu.total_memory / 2**30
        return f"{gpu.name}, compute capability {gpu.major}.{gpu.minor}, {memory:.0f} GiB"
    vectors = torch.backends.cpu.get_cpu_capability()
    units = "bf16 units" if cpu_has_bf16_units() else "no bf16 units"
    return f"{platform.machine()}, {vectors}, {units}, {torch.get_num_threads()} threads"


def _precision(device: torch.device) -> str:
    """Describe the modes that `device` supports, the one that auto chooses, and why others fail."""
    names = modes.names()
    lacks = {name: modes.build(modes.named(name)).shortfall(device) for name in names}
    usable = ", ".join(name for name in names if not lacks[name])
    default, large = (modes.auto_mode(device, training)[0] for training in (False, True))
    auto = default if large == default else f"{default}, and {large} to train base"
    unusable = [f"not {name}: {why}" for name, why in lacks.items() if why]
    return "\n".join([f"{usable}; auto is {auto}", *unusable])


def _table(results: list[selfcheck.KernelCheck]) -> str:
    """Tabulate each kernel's worst error in each dtype, as a share of the largest value."""
    rows = {
        "error in": {dtype: str(dtype).removeprefix("torch.") for dtype in selfcheck.TOLERANCES}
    }
    for result in results:
        cell = f"{result.error:.0e}" if result.error else "0"
        row = rows.setdefault(result.kernel, dict.fromkeys(selfcheck.TOLERANCES, "-"))
        row[result.dtype] = cell if result.passed else f"{cell} WRONG"
    lines = [
        f"{name:22}" + "".join(f"{cell:13}" for cell in row.values()) for name, row in rows.items()
    ]
    return "\n".join(line.rstrip() for line in lines)


def _check_kernels(device: torch.device) -> bool:
    """Build and check the device's kernels, print the results, and return whether all passed."""
    build = Build.of(device)
    found = build.find()
    state = "built now"
    if found is not None:
        state = "prebuilt" if found == build.prebuilt else "cached"
    try:
        _show("library", f"{build.path()} ({state})")
        results = selfcheck.compare_kernels(device, selfcheck.TOLERANCES)
    except KernelError as error:
        _show("kernels", f"FAILED: {error}")
        return False
    passed = all(result.passed for result in results)
    verdict = "all match their references" if passed else f"MISMATCH. {selfcheck.REMEDY}"
    _show("kernels", f"{verdict}\n{_table(results)}")
    return passed


def examine() -> bool:
    """Print the report, and return whether every kernel matches its reference on every device."""
    print("Software")
    _show("Python", f"{platform.python_version()} on {platform.platform()}")
    _show("PyTorch", f"{torch.__version__}, CUDA {torch.version.cuda or 'absent'}")
    _show("C++", _compiler(compilers.find_cxx))
    _show("nvcc", _compiler(compilers.find_nvcc))
    _show("GPUs", str(len(_gpus()) or _why_no_gpu()))
    failed = []
    for device in [torch.device("cpu"), *_gpus()]:
        print(f"\nDevice {device}")
        _show("hardware", _hardware(device))
        _show("precision", _precision(device))
        if device.type == "cpu":
            default, autocast = fastest_matmul_backend(False), fastest_matmul_backend(True)
            _show("products", f"{default}; under autocast, {autocast}")
        if not _check_kernels(device):
            failed.append(str(device))
    if failed:
        print(f"\nOn {', '.join(failed)}, kernels=auto will use PyTorch's slower operators.")
    return not failed
