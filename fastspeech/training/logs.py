"""`metrics.jsonl` and TensorBoard's events, in which no step appears twice."""

import gc
import json
import math
import os
import socket
import struct
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from fastspeech.audio.io import limit
from fastspeech.training.validation import Validation
from fastspeech.vocoders import GriffinLim
from fastspeech.voice import VoiceFile

METRICS_NAME = "metrics.jsonl"
_EVENTS, _OURS = "events.out.tfevents.", ".fastspeech"
_RECORD_HEAD, _RECORD_TAIL = struct.Struct("<QI"), 4  # a length and a checksum; a checksum


def _steps_of_lines(file: BinaryIO) -> Iterator[int]:
    while (line := file.readline()).endswith(b"\n"):
        yield json.loads(line)["step"]


def _steps_of_events(file: BinaryIO) -> Iterator[int]:
    size = os.fstat(file.fileno()).st_size
    while len(head := file.read(_RECORD_HEAD.size)) == _RECORD_HEAD.size:
        length, _ = _RECORD_HEAD.unpack(head)
        if not 0 < length <= size - file.tell() - _RECORD_TAIL:
            return
        yield Event.FromString(file.read(length + _RECORD_TAIL)[:length]).step


def _cut_after(path: Path, step: int) -> None:
    """In place, which needs no free space. A record that was never finished goes too."""
    read = _steps_of_events if path.name.startswith(_EVENTS) else _steps_of_lines
    with path.open("rb+") as file:
        end = 0
        try:
            for logged in read(file):
                if logged > step:
                    break
                end = file.tell()
        except (ValueError, KeyError, TypeError, DecodeError):  # what a crash of the machine left
            pass
        file.truncate(end)


class Logs:
    """It writes at once, where torch's `SummaryWriter` has a thread that a full disk kills."""

    def __init__(self, run_dir: Path, voice: VoiceFile, step: int) -> None:
        """Forgets what a killed run logged after `step`, since those steps are taken again."""
        self._settings, self._vocoder = voice.mel, GriffinLim(voice.mel, voice.filterbank)
        self._metrics = run_dir / METRICS_NAME
        for path in (*run_dir.glob(METRICS_NAME), *run_dir.glob(f"{_EVENTS}*{_OURS}")):
            _cut_after(path, step)
        self._events = run_dir / f"{_EVENTS}{time.time():.6f}.{socket.gethostname()}{_OURS}"
        # The second tells a TensorBoard that is already open to forget them too.
        restart = Event(step=step + 1, session_log=SessionLog(status=SessionLog.START))
        self._add(Event(file_version="brain.Event:2"), restart)

    def write(self, step: int, line: Mapping[str, float], tags: Mapping[str, float]) -> None:
        self._add(*(Event(step=step, summary=summary.scalar(*pair)) for pair in tags.items()))
        finite = {key: value if math.isfinite(value) else None for key, value in line.items()}
        with self._metrics.open("a") as file:
            file.write(json.dumps({"step": step, **finite}) + "\n")  # JSON has no NaN

    def show(self, step: int, validation: Validation) -> None:
        from fastspeech.audio.plot import side_by_side  # matplotlib would delay the first step

        mels = {"predicted": validation.predicted_mel.T, "true": validation.true_mel.T}
        picture = side_by_side(
            {k: v.numpy() for k, v in mels.items()}, self._settings.frame_seconds
        )
        gc.collect()  # a figure is megabytes in reference cycles, which Python is slow to free
        shown = [summary.image("validation/spectrograms", picture, dataformats="HWC")]
        for name, mel in (("synthesised", validation.spoken_mel), ("true", validation.true_mel)):
            audio = limit(self._vocoder(mel).nan_to_num().numpy())
            shown.append(summary.audio(f"validation/{name}", audio, self._settings.sample_rate))
        self._add(*(Event(step=step, summary=each) for each in shown))

    def _add(self, *events: Event) -> None:
        with self._events.open("ab") as file:
            for event in events:
                event.wall_time = time.time()
                RecordWriter(file).write(event.SerializeToString())
