"""Writing `metrics.jsonl` and TensorBoard's event files, so that no step appears twice."""

import json
import math
import os
import socket
import struct
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from fastspeech.engine.logging.metrics import StepMetrics
from fastspeech.engine.run_dir import METRICS_NAME
from fastspeech.engine.task import Audio, Media

_EVENTS_NAME = "events.out.tfevents.{}.fastspeech"
_RECORD_HEADER = struct.Struct("<QI")  # a length and its checksum
_RECORD_FOOTER_BYTES = 4  # the data's checksum


def _steps_of_lines(file: BinaryIO) -> Iterator[int]:
    while (line := file.readline()).endswith(b"\n"):
        yield json.loads(line)["step"]


def _steps_of_events(file: BinaryIO) -> Iterator[int]:
    size = os.fstat(file.fileno()).st_size
    while len(head := file.read(_RECORD_HEADER.size)) == _RECORD_HEADER.size:
        length, _ = _RECORD_HEADER.unpack(head)
        if not 0 < length <= size - file.tell() - _RECORD_FOOTER_BYTES:
            return
        yield Event.FromString(file.read(length + _RECORD_FOOTER_BYTES)[:length]).step


def _truncate_after(path: Path, step: int, read_steps: Callable[[BinaryIO], Iterator[int]]) -> None:
    """Drop the records after `step`, and any unfinished one, in place: that needs no free space."""
    with path.open("rb+") as file:
        end = 0
        try:
            for logged in read_steps(file):
                if logged > step:
                    break
                end = file.tell()
        except (ValueError, KeyError, TypeError, DecodeError):  # garbage from a machine crash
            pass
        file.truncate(end)


class FileLogger:
    """The logger that every run has, for `metrics.jsonl` and TensorBoard.

    It writes synchronously, because torch's `SummaryWriter` has a thread that a full disk kills.
    """

    def __init__(self, run_dir: Path, step: int) -> None:
        """Drop whatever a killed run logged after `step`, since those steps will be taken again."""
        self._metrics_path = run_dir / METRICS_NAME
        if self._metrics_path.exists():
            _truncate_after(self._metrics_path, step, _steps_of_lines)
        for path in run_dir.glob(_EVENTS_NAME.format("*")):
            _truncate_after(path, step, _steps_of_events)
        session = f"{time.time():.6f}.{socket.gethostname()}"
        self._events_path = run_dir / _EVENTS_NAME.format(session)
        # This event tells a TensorBoard that is already open to drop the later steps too.
        restart = Event(step=step + 1, session_log=SessionLog(status=SessionLog.START))
        self._append_events(Event(file_version="brain.Event:2"), restart)

    def log_metrics(self, metrics: StepMetrics) -> None:
        scalars = (summary.scalar(*pair) for pair in metrics.tags.items())
        self._append_events(*(Event(step=metrics.step, summary=each) for each in scalars))
        finite = {key: v if math.isfinite(v) else None for key, v in metrics.line.items()}
        with self._metrics_path.open("a") as file:
            file.write(json.dumps(finite) + "\n")  # JSON has no NaN

    def log_media(self, step: int, media: Media) -> None:
        for name, item in media.items():
            if isinstance(item, Audio):
                shown = summary.audio(f"validation/{name}", item.samples, item.rate)
            else:
                shown = summary.image(f"validation/{name}", item, dataformats="HWC")
            self._append_events(Event(step=step, summary=shown))

    def _append_events(self, *events: Event) -> None:
        with self._events_path.open("ab") as file:
            for event in events:
                event.wall_time = time.time()
                RecordWriter(file).write(event.SerializeToString())
