"""Declarations of the keys that several commands share."""

from typing import Any

from fastspeech.config.settings import REQUIRED, setting

KERNELS = ("auto", "native", "reference")
BACKENDS = ("auto", "onnx", "torch")
PRODUCTS = ("auto", "native", "torch")


def ckpt_key(default: Any = REQUIRED, **about: Any) -> Any:
    text = (
        "Voice to use: a run folder, a checkpoint, a voice file, an ONNX export, or starter (the "
        "bundled voice)."
    )
    return setting(default, text, synonyms=["checkpoint", "voice", "model", "run_dir"], **about)


def reference_key() -> Any:
    return setting(
        None,
        "Recording of a person to speak like, of about 15 seconds. It needs no text. Use it only "
        "with their consent.",
        synonyms=["clone", "speaker_wav", "ref"],
    )


def out_key(text: str, default: Any = REQUIRED, topic: str = "Output") -> Any:
    return setting(default, text, synonyms=["output", "output_dir", "out_dir"], topic=topic)


def vocoder_key() -> Any:
    return setting(
        "auto",
        "Vocoder that makes the waveform: griffin_lim, or the path of a HiFi-GAN; auto is the "
        "voice's own renderer, if it has one.",
    )


def lexicon_key() -> Any:
    return setting(None, "File of your own pronunciations, with lines such as: nginx = engine x")


def device_key(**about: Any) -> Any:
    text = "Device to compute on: cpu, cuda or cuda:N; auto is a GPU if there is one."
    return setting("auto", text, on_resume="machine", synonyms=["gpu"], **about)


def precision_key() -> Any:
    text = "Floating-point mode: fp32, tf32, fp16_amp, bf16_amp, fp16_master or bf16_master."
    return setting(None, text, auto=True)


def backend_key() -> Any:
    text = (
        "What runs the voice: onnx (ONNX Runtime, on a CPU in fp32) or torch; auto is onnx unless "
        "there is a GPU, or another key needs torch."
    )
    return setting("auto", text, choices=BACKENDS)


def kernels_key() -> Any:
    text = "Kernels to use: native (an error if they cannot load) or reference (plain PyTorch)."
    return setting("auto", text, choices=KERNELS, on_resume="machine")
