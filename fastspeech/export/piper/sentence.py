"""The body of the Piper graph's loop, which takes the next sentence from tokens to audio."""

import torch
from torch import Tensor, nn

from fastspeech.audio.io import CEILING
from fastspeech.config.synthesis import SynthesisOptions
from fastspeech.export.endings import Endings
from fastspeech.export.piper.tokenizer import Boundary
from fastspeech.model.inference import neutral_controls, predict, render
from fastspeech.model.interface import Sentence
from fastspeech.model.loading import load_model
from fastspeech.text import PAUSES, Phone, SymbolTable
from fastspeech.text.phones import PAUSE
from fastspeech.text.words import MAX_SENTENCE_LETTERS, MAX_SENTENCE_WORDS
from fastspeech.voice import VoiceFile

_MAX_PHONES = MAX_SENTENCE_LETTERS


def symbols_to_read(voice: VoiceFile) -> SymbolTable:
    """Return the symbols of the loop's tokens: the voice's, and with melody any pause it lacks.

    So a question is still known for one, where the model is given a full stop in its place.
    """
    pauses = PAUSES if voice.model.melody else ()
    return SymbolTable(dict.fromkeys([*voice.symbols, *pauses]))


class NextSentence(nn.Module):
    """Speaks from a phone to the end of its sentence. A run-on one is split, to bound memory."""

    def __init__(self, voice: VoiceFile) -> None:
        super().__init__()
        symbols = symbols_to_read(voice)
        self.model = load_model(voice)
        self.min_durations = torch.tensor([name not in PAUSES for name in symbols.symbols]).long()
        self.closing_pause = torch.from_numpy(symbols.encode([Phone(PAUSE)]))
        self.endings = Endings(symbols.symbols, voice.language) if voice.model.melody else None
        own = SymbolTable(voice.symbols).encode([Phone(name) for name in symbols.symbols])
        self.own_symbols = torch.from_numpy(own[:, :1].copy())
        self.seed = torch.tensor([SynthesisOptions().seed])

    def forward(
        self,
        start: Tensor,
        audio: Tensor,
        tokens: Tensor,
        boundaries: Tensor,
        speaker: Tensor,
        pace: Tensor,
        temperature: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return whether more follows, the phone at which that starts, and all the audio so far."""
        ahead = slice(start, start + _MAX_PHONES)
        stop = start + _sentence_length(boundaries[ahead], tokens[ahead, 2])
        lacks_pause = self.min_durations[tokens[stop - 1, 0]]
        sentence = torch.cat([tokens[:1], tokens[start:stop], self.closing_pause[:lacks_pause]])
        audio = torch.cat([audio, self._synthesise(sentence, speaker, pace, temperature)])
        return stop < tokens.shape[0], stop, audio

    def _synthesise(
        self, tokens: Tensor, speaker: Tensor, pace: Tensor, temperature: Tensor | None
    ) -> Tensor:
        shortest = self.min_durations[tokens[:, 0]]
        sentence = Sentence(tokens, shortest, self.model.speakers(speaker), pace)
        if self.endings is not None:
            sentence = sentence._replace(
                tokens=torch.cat([self.own_symbols[tokens[:, 0]], tokens[:, 1:]], dim=1),
                labels=self.endings(tokens),
                temperature=temperature,
                seed=self.seed,
            )
        [prediction] = predict(self.model, [sentence])
        [rendering] = render(self.model, [prediction], [neutral_controls(prediction)])
        assert rendering.audio is not None
        return rendering.audio * (CEILING / rendering.audio.abs().max().clamp(min=CEILING))


def _sentence_length(boundaries: Tensor, places: Tensor) -> Tensor:
    """Count the phones up to the first end of a sentence, or else to the last best boundary."""
    index = torch.arange(boundaries.shape[0])
    order = torch.where(boundaries == Boundary.SENTENCE.value, _MAX_PHONES - 1 - index, index)
    within = (places % 2).cumsum(0) <= MAX_SENTENCE_WORDS  # an odd place opens a word
    return ((boundaries * _MAX_PHONES + order) * within.long()).float().argmax() + 1
