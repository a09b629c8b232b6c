"""Each command, on a small and a large input, with an empty cache and then again."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.helpers.reporting import print_header, print_row
from benchmarks.helpers.server import post_speech, server
from benchmarks.speed.interfaces.inputs import OURS, SENTENCE, Inputs


class _Case(NamedTuple):
    name: str
    keys: Callable[[], Sequence[str]]  # called only for a row that is wanted, since it may be slow
    text: Path | None = None  # if Piper is the peer


def _cases(inputs: Inputs) -> Iterator[_Case]:
    def fixed(line: str) -> Callable[[], Sequence[str]]:
        return line.split

    for line in ("infer --help", "info ckpt=starter", "doctor"):
        yield _Case(line.split(" ckpt")[0], fixed(line))
    for format in ("onnx", "piper"):
        yield _Case(
            f"export, {format}", fixed(f"export ckpt=starter format={format} out={{out}}/a.onnx")
        )
    for size, words in (("small", SENTENCE), ("large", inputs.book)):
        text = inputs.text_file(words)
        yield _Case(f"infer, {size}", fixed(f"infer text_file={text} out={{out}}/a.wav"), text)
        yield _Case(f"infer to MP3, {size}", fixed(f"infer text_file={text} out={{out}}/a.mp3"))
    for size, corpus, rows in (
        ("small", inputs.small_corpus, inputs.rows[:3]),
        ("large", inputs.large_corpus, inputs.rows),
    ):
        recording, data = inputs.recording_of(rows), f"data.path={corpus}"
        lines = {
            "infer with a reference": f"infer reference={recording} out={{out}}/a.wav",
            "prepare": f"prepare {data}",
            "align": f"align {data} out={{out}}/aligned",
            "audit": f"audit {data} out={{out}}/audit",
            "split": f"split data.path={recording} out={{out}}/clips",
            "train": f"train {data} run_dir={{out}}/run",
        }
        yield from (_Case(f"{name}, {size}", fixed(line)) for name, line in lines.items())
        for name, line in (("evaluate", "evaluate"), ("export, mels", "export format=mels")):
            keys = *line.split(), data, "out={out}/result"
            yield _Case(f"{name}, {size}", lambda keys=keys: [*keys, f"ckpt={inputs.small_voice}"])  # type: ignore[misc]


def report(inputs: Inputs) -> None:
    print_header("Command", "Cold, s", "Warm, s", "Peak MB", "Peer", "Its time, s", "Its MB")
    for case in (case for case in _cases(inputs) if inputs.wants(case.name)):
        keys, cache = case.keys(), inputs.new_folder()
        cold, warm = (inputs.run(OURS, *keys, cache=cache) for _ in range(2))
        row = [
            case.name,
            f"{cold.seconds:.2f}",
            f"{warm.seconds:.2f}",
            f"{warm.peak_bytes / 1e6:.0f}",
        ]
        if case.text:
            name, peer = "Piper", inputs.piper(case.text)
        elif inputs.other and not {"info", "reference", "ckpt=/"} & _words(keys):
            name, peer = "other, cold", inputs.run(inputs.other, *keys, cache=inputs.new_folder())
        else:
            print_row(*row, "none", "", "")
            continue
        print_row(*row, name, f"{peer.seconds:.2f}", f"{peer.peak_bytes / 1e6:.0f}")
    if inputs.wants("serve"):
        _report_server(inputs)


def _words(keys: Sequence[str]) -> set[str]:
    """Return the starts of keys, by which a line is known to need this release."""
    return {start for key in keys for start in (key.partition("=")[0], key[: len("ckpt=/")])}


def _report_server(inputs: Inputs) -> None:
    for size, text in (("small", SENTENCE), ("large", inputs.book[:4000])):
        began = time.perf_counter()
        with server("starter") as (process, port):
            post_speech(port, text)
            first = time.perf_counter()  # counted from the start of the server
            post_speech(port, text)
            times = f"{first - began:.2f}", f"{time.perf_counter() - first:.2f}"
            memory = f"{process.memory_info().rss / 1e6:.0f}"
        print_row(f"serve, {size}", *times, memory, "none", "", "")
