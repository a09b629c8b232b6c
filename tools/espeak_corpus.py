"""Make a corpus with eSpeak NG's own synthesiser, in any of its languages and voices.

python -m tools.espeak_corpus OUT LINES.txt --voices de
python -m tools.espeak_corpus OUT WORDS.txt --voices en-us+m3 en-us+f3 --rate 8000

Each voice reads every line, and becomes a speaker. This cannot share a process with the package,
since it sets eSpeak NG up for sound and the library has one global state.
"""

import ctypes
import random
from pathlib import Path
from typing import Any

import espeakng_loader
import numpy as np
import soundfile
import soxr

from benchmarks.helpers.reporting import parser_for

# Constants of eSpeak NG's C interface.
_SYNCHRONOUS = 2
_UTF8 = 1
_RATE = 1

_WORDS_A_MINUTE = (135, 160)
_NOISE = 3e-4  # or its silences would be exact zeros, as no microphone's are
_Callback = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p
)


class EspeakSynthesiser:
    def __init__(self) -> None:
        self._library = ctypes.CDLL(espeakng_loader.get_library_path())
        data = espeakng_loader.get_data_path().encode()
        self.sample_rate = self._library.espeak_Initialize(_SYNCHRONOUS, 0, data, 0)
        self._samples: list[int] = []
        self._callback = _Callback(self._receive)
        self._library.espeak_SetSynthCallback(self._callback)

    def _receive(self, wav: Any, count: int, events: object) -> int:
        self._samples.extend(wav[:count])
        return 0  # go on

    def say(self, text: str, voice: str, words_a_minute: int) -> np.ndarray:
        if self._library.espeak_SetVoiceByName(voice.encode()):
            raise SystemExit(f"eSpeak NG has no voice {voice}.")
        self._library.espeak_SetParameter(_RATE, words_a_minute, 0)
        self._samples.clear()
        data = text.encode()
        self._library.espeak_Synth(data, ctypes.c_size_t(len(data) + 1), 0, 1, 0, _UTF8, None, None)
        return np.array(self._samples, np.float32) / 2**16


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("lines", type=Path)
    parser.add_argument("--voices", nargs="+", required=True)
    parser.add_argument("--rate", type=int, default=22_050)
    given = parser.parse_args()
    synthesiser, rng, noise = EspeakSynthesiser(), random.Random(0), np.random.default_rng(0)
    (given.out / "wav").mkdir(parents=True)
    rows, seconds = ["file_name|speaker|text\n"], 0.0
    for voice in given.voices:
        for line in given.lines.read_text(encoding="utf-8").splitlines():
            audio = synthesiser.say(line, voice, rng.randint(*_WORDS_A_MINUTE))
            audio = soxr.resample(audio, synthesiser.sample_rate, given.rate)
            name = f"wav/{len(rows)}.wav"
            soundfile.write(given.out / name, noise.normal(audio, _NOISE), given.rate)
            rows.append(f"{name}|{voice.rpartition('+')[2]}|{line}\n")
            seconds += len(audio) / given.rate
    (given.out / "metadata.csv").write_text("".join(rows), encoding="utf-8")
    print(f"{len(rows) - 1} clips, {seconds / 60:.1f} minutes")


if __name__ == "__main__":
    main()
