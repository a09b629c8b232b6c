"""Comparing a Piper graph, as ONNX Runtime runs it, with the audio of the voice itself."""

import math
from collections.abc import Mapping

import numpy as np
import onnxruntime

from fastspeech import ops
from fastspeech.audio import log_mel, magnitudes
from fastspeech.common import notices
from fastspeech.config.synthesis import SynthesisOptions
from fastspeech.errors import VoiceError
from fastspeech.export.check import ending_texts
from fastspeech.export.piper.network import NOISE_SCALE
from fastspeech.export.piper.phonemes import BOS, EOS, PAD, SPACE, STRESS_MARKS, spelled
from fastspeech.synthesis import Voice
from fastspeech.text import SymbolTable, split_sentences, split_words, transcribe
from fastspeech.text.phones import NO_WORD
from fastspeech.voice import VoiceFile

# The mean, in the log-mel. A rounding of the pitch moves later pulses against the noise.
MEL_TOLERANCE = 1e-2
# Every language that we speak can read a digit, or else this letter.
_TEXTS = ("a 7.", "a 1, a 2 3 4, a 5 6? a 8 9 10 12 20 100!")
_LENGTH_SCALES = (1.0, 0.75)
_NOISE_FACTORS = (0.0, 0.5)  # on the default noise_scale, and so on the default temperature
_NUDGE = 1 + 1 / 64  # an end that lies on half a frame may be rounded either way, but not twice
_APART = "↑"  # has no sound, and keeps two phones from spelling a third


def check_graph(voice: VoiceFile, graph: bytes, ids: Mapping[str, int]) -> float:
    """Return the graph's largest difference from the voice, or raise `VoiceError` if too large."""
    # Notices would puzzle a user, who did not choose these texts. An export needs no compiler.
    with notices.silenced("fastspeech"), ops.use_kernels("reference"):
        comparison, speakers = _Comparison(voice, graph, ids), (0, len(voice.speakers) - 1)
        cases = [(*case, 1.0) for case in zip(_TEXTS, speakers, _LENGTH_SCALES, strict=True)]
        if voice.model.melody:
            text = " ".join(ending_texts(voice.language)) or _TEXTS[0]
            cases += [(text, 0, 1.0, noise) for noise in _NOISE_FACTORS]
        differences = []
        for text, speaker, scale, noise in cases:
            difference = comparison.run(text, speaker, scale, noise)
            if not difference <= MEL_TOLERANCE:
                difference = comparison.run(text, speaker, scale * _NUDGE, noise)
            if not difference <= MEL_TOLERANCE:
                how = "in length" if math.isinf(difference) else f"by {difference:.1e} in the mel"
                raise VoiceError(
                    f"On {text!r}, the graph's audio differs from the voice's {how}, so nothing "
                    "was written. Upgrade onnxruntime and fastspeech; if it still differs, report "
                    "a bug."
                )
            differences.append(difference)
    return max(differences)


class _Comparison:
    def __init__(self, stored: VoiceFile, graph: bytes, ids: Mapping[str, int]) -> None:
        self._ids, self._symbols = ids, SymbolTable(stored.symbols)
        self._voice = Voice(stored, "cpu", "fp32", backend="torch")
        self._settings, self._filterbank = stored.mel, stored.filterbank
        self._session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])

    def run(self, text: str, speaker: int, length_scale: float, noise: float) -> float:
        voice, temperature = self._voice, noise * SynthesisOptions().temperature
        name, pace = voice.speakers[speaker], 1 / length_scale
        expected = voice.speak(text, speaker=name, pace=pace, temperature=temperature).audio
        ids = [self._ids[each] for point in self._phonemes(text) for each in (point, PAD)]
        inputs = {
            "input": np.array([[self._ids[BOS], *ids]], np.int64),
            "input_lengths": np.array([len(ids) + 1], np.int64),
            "scales": np.array([noise * NOISE_SCALE, length_scale, 1], np.float32),
            **({"sid": np.array([speaker], np.int64)} if len(voice.speakers) > 1 else {}),
        }
        audio = self._session.run(None, inputs)[0].ravel()
        if len(audio) != len(expected):
            return math.inf
        ours, theirs = (
            log_mel(magnitudes(each, self._settings), self._filterbank)
            for each in (expected, audio)
        )
        return float(np.abs(ours - theirs).mean())

    def _phonemes(self, text: str) -> str:
        """Return the voice's own phones for a text, spelled as Piper would spell them."""
        language = self._voice.language
        sentences = split_sentences(split_words(text, language)[0])
        phones = [phone for words in sentences for phone in transcribe(words, language).phones[1:]]
        written = ""
        for phone, (symbol, stress, place) in zip(
            phones, self._symbols.encode(phones), strict=True
        ):
            if phone.word == NO_WORD:
                written += phone.symbol + (SPACE if phone.symbol == "," else EOS)
            else:
                sound = STRESS_MARKS[stress] + spelled(self._symbols.symbols[symbol])
                written += sound + _APART + (SPACE if place >= 2 else "")
        return written
