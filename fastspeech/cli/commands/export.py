"""The `export` command."""

import logging

from fastspeech.cli.application import Job
from fastspeech.cli.outputs import check_folder, check_writable
from fastspeech.config.export import ExportConfig

log = logging.getLogger(__name__)


def run(job: Job[ExportConfig]) -> int:
    config = job.config
    {"onnx": _onnx, "mels": _mels, "piper": _piper}[config.format](config)
    return 0


def _onnx(config: ExportConfig) -> None:
    check_writable(config.out.parent)
    from fastspeech.export.onnx_file import write_onnx
    from fastspeech.synthesis import read_voice

    write_onnx(read_voice(config.ckpt, config.reference), config.out)
    log.info(f"Wrote {config.out} ({config.out.stat().st_size / 1e6:.1f} MB).")


def _piper(config: ExportConfig) -> None:
    check_writable(config.out.parent)
    from fastspeech.export.piper import write_piper
    from fastspeech.synthesis import read_voice

    graph, settings, tokens = write_piper(read_voice(config.ckpt, config.reference), config.out)
    log.info(
        f"Wrote {graph} ({graph.stat().st_size / 1e6:.1f} MB), with {settings.name} for Piper "
        f"and {tokens.name} for sherpa-onnx."
    )


def _mels(config: ExportConfig) -> None:
    check_folder(config.out, config.data)
    if not (config.data.path or config.data.url):
        log.info("No data.path= given; using the bundled demo corpus.")
    from fastspeech.export.mels import write_mels
    from fastspeech.voice import VoiceFile

    count = write_mels(VoiceFile.load(config.ckpt), config.data, config.out, config.device)
    log.info(f"Wrote the mels and audio of {count} clips to {config.out}, with HiFi-GAN's lists.")
