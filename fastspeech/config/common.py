"""The keys that several commands have."""

from typing import Any

from fastspeech.config.settings import REQUIRED, setting

KERNELS = ("auto", "native", "reference")
PRODUCTS = ("auto", "native", "torch")


def ckpt_key(default: Any = REQUIRED, more: str = " (required)") -> Any:
    about = f"a run folder, a checkpoint or a voice file{more}"
    return setting(default, about, synonyms=["checkpoint", "voice", "model", "run_dir"])


def out_key(about: str, default: Any = REQUIRED) -> Any:
    about += " (required)" * (default is REQUIRED)
    return setting(default, about, synonyms=["output", "output_dir", "out_dir"])


def vocoder_key() -> Any:
    return setting("auto", "the voice's renderer if it has one; griffin_lim; or a HiFi-GAN's path")


def precision_key() -> Any:
    return setting(None, "fp32, tf32, fp16_amp, bf16_amp, fp16_master or bf16_master", auto=True)


def kernels_key() -> Any:
    about = "native (fail if they cannot load) or reference (plain PyTorch)"
    return setting("auto", about, choices=KERNELS, on_resume="machine")


def device_key() -> Any:
    return setting("auto", "cpu, cuda or cuda:N", on_resume="machine", synonyms=["gpu"])
