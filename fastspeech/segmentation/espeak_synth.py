"""Synthesising speech with eSpeak NG, in a process of its own.

Its waveform depends on all that it said before. With a new process for each use, the same recording
always gives the same clips.
"""

import io
import json
import os
import subprocess
import sys
from collections.abc import Sequence

import numpy as np

from fastspeech.errors import TextError
from fastspeech.text.g2p import espeak

_VARIANTS = ("m3", "f3", "m1", "f2")
VOICES = len(_VARIANTS)


def say(texts: Sequence[str], language: str) -> tuple[list[np.ndarray], int]:
    """Return the samples of each text, said by several voices in turn, and their sample rate."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__, language],
        input=json.dumps(texts).encode(),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    if done.returncode:
        why = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise TextError(f"eSpeak NG failed to say the script in {language}: {why or 'it crashed'}")
    *sounds, rate = np.load(io.BytesIO(done.stdout)).values()
    return [samples.astype(np.float32) / 2**15 for samples in sounds], int(rate)


def _main(language: str) -> None:
    texts, file = json.load(sys.stdin), io.BytesIO()
    said = [espeak.speak(text, language, _VARIANTS[n % VOICES]) for n, text in enumerate(texts)]
    np.savez(file, *(np.frombuffer(data, np.int16) for data, _ in said), said[0][1])
    sys.stdout.buffer.write(file.getvalue())


if __name__ == "__main__":
    _main(sys.argv[1])
