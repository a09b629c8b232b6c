import sys
import tempfile
import time
from pathlib import Path

import torch

from benchmarks.helpers.reporting import describe_machine, parser_for, print_header, print_row
from tools import gpu_check
from tools.gpu_check.plan import CHECK_NAMES
from tools.gpu_check.runner import run_checks


def main() -> int:
    parser = parser_for(gpu_check.__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--only", nargs="*", choices=CHECK_NAMES, help="all of them by default")
    arguments = parser.parse_args()
    device, wanted = torch.device(arguments.device), arguments.only or CHECK_NAMES
    if device.type == "cuda" and not torch.cuda.is_available():
        sys.exit(
            f"torch {torch.__version__} in {sys.executable} sees no GPU. Name another Python with "
            "PYTHON=, or rehearse the checks with DEVICE=cpu."
        )
    start = time.perf_counter()
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as folder:
        rows = [row for part in run_checks(device, wanted, Path(folder)) for row in part]
    print()
    if device.type == "cpu":
        print("A dry run on a simulated GPU, whose speeds mean nothing.", end=" ")
    print(f"{describe_machine(device)}, {time.perf_counter() - start:.0f} s in all\n")
    print_header("Check", "Result", "Seconds", "Detail")
    for row in rows:
        print_row(*row)
    return int(any(row.result == "FAILED" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
