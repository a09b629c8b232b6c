"""An H100 simulated on the CPU, to find device mistakes on a machine that has no GPU.

    python -m tools.simulated_cuda train.py precision=fp16_master experiment=smoke
    python -m tools.simulated_cuda -m fastspeech infer

A tensor sent to "cuda" says that it is there and obeys CUDA's rules, but its values are real and
the CPU computes them. So a program takes the branches that it would take on a GPU.

| Simulated | How |
| --- | --- |
| Placement | No `.numpy()`, no mixing with the host's tensors or generators. |
| Autocast and half products | CUDA's own list of operators. Products sum in fp32. |
| CUDA graphs | A replay runs the recorded operators on the same memory, and no Python. |
| Waits for the device | They raise during a capture and in `set_sync_debug_mode("error")`. |
| Our kernels | The CPU's build of the same operators. |
| Several GPUs | One for each of torchrun's processes, with Gloo in place of NCCL. |

Not simulated: the CUDA sources, cuDNN, torch.compile, memory, speed, anything asynchronous, a
separate random stream, and child processes. Backward passes and the insides of custom operators
are not checked for placement. A pass here is no proof that a GPU passes.
"""

import threading

from tools.simulated_cuda import libraries, runtime
from tools.simulated_cuda.dispatch import SimulatedCuda


def install() -> None:
    """Simulate the device for good, in this thread and in every thread that starts later."""
    runtime.install()
    libraries.install()
    SimulatedCuda().__enter__()
    start = threading.Thread.start

    def start_simulating(thread: threading.Thread) -> None:
        run = thread.run

        def run_simulating() -> None:
            with SimulatedCuda():
                run()

        thread.run = run_simulating  # type: ignore[method-assign]
        start(thread)

    threading.Thread.start = start_simulating  # type: ignore[method-assign, assignment]
