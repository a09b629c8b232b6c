"""One sentence from codes to audio, as `synthesis` says it, in a form that a trace can follow."""

import torch
from torch import Tensor, nn

from fastspeech.audio.features.envelope import SILENT_ENVELOPE
from fastspeech.audio.io import CEILING
from fastspeech.export.network import least_frames
from fastspeech.export.piper.fourier import ProductRenderer
from fastspeech.export.piper.reading import Cut, pause_codes
from fastspeech.model import Controls
from fastspeech.synthesis.rendering import LEAST_COMMA_SECONDS, MARGIN_SECONDS
from fastspeech.text import SymbolTable
from fastspeech.text.phones import PAUSE
from fastspeech.text.words import MAX_SENTENCE_LETTERS, MAX_SENTENCE_WORDS
from fastspeech.vocoders.source_filter import Features
from fastspeech.voice import VoiceFile

_MOST_PHONES = MAX_SENTENCE_LETTERS


class NextSentence(nn.Module):
    """The body of the graph's loop. A sentence that runs on is split, which bounds the memory."""

    def __init__(self, voice: VoiceFile, symbols: SymbolTable) -> None:
        super().__init__()
        self.model = voice.load_model()
        self.renderer = ProductRenderer(voice.mel, voice.filterbank)
        self.least = torch.from_numpy(least_frames(voice))
        self.closing = pause_codes(symbols, PAUSE)
        seconds = voice.mel.frame_seconds
        self.margin = torch.tensor([round(MARGIN_SECONDS / seconds)], dtype=torch.float64)
        self.comma = torch.tensor([LEAST_COMMA_SECONDS / seconds], dtype=torch.float64)

    def forward(
        self, start: Tensor, said: Tensor, codes: Tensor, cuts: Tensor, sid: Tensor, pace: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Whether more follows, the phone that it starts at, and all the audio so far."""
        ahead = slice(start, start + _MOST_PHONES)
        stop = start + _length(cuts[ahead], codes[ahead, 2])
        unclosed = self.least[codes[stop - 1, 0]]
        sentence = torch.cat([codes[:1], codes[start:stop], self.closing[:unclosed]])
        return stop < codes.shape[0], stop, torch.cat([said, self._say(sentence, sid, pace)])

    def _say(self, codes: Tensor, speaker: Tensor, pace: Tensor) -> Tensor:
        least, one, zero = self.least[codes[:, 0]], torch.ones(1), torch.zeros(1)
        said = self.model.sentence(codes, speaker, least, pace, Controls(one, zero, one, zero))
        opening, both, comma = (
            (frames / pace).round().long() for frames in (self.margin, 2 * self.margin, self.comma)
        )
        inner = ((1 - least) * (comma - said.durations).clamp(min=0))[1:-1]
        before = torch.cat([opening, torch.zeros_like(least[1:])])
        after = torch.cat([torch.zeros_like(opening), inner, both - opening])
        audio = self.renderer(_with_silences(said.frames, said.durations, before, after))
        return audio * (CEILING / audio.abs().max().clamp(min=CEILING))


def _length(cuts: Tensor, places: Tensor) -> Tensor:
    """Up to the first end of a sentence, or failing that, to the last of the best cuts."""
    at = torch.arange(cuts.shape[0])
    merit = cuts * _MOST_PHONES + torch.where(cuts == Cut.SENTENCE.value, _MOST_PHONES - 1 - at, at)
    within = (places % 2).cumsum(0) <= MAX_SENTENCE_WORDS  # an odd place opens a word
    return (merit * within.long()).float().argmax() + 1


def _with_silences(frames: Tensor, durations: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """`renderer.with_silence` on every phone at once. The last three are `[phones]`."""
    lengths = before + durations + after
    ends = lengths.cumsum(0)
    at = torch.arange(ends[-1])  # type: ignore[call-overload]
    phone = (at[:, None] >= ends).sum(dim=1)
    offset, duration = at - (ends - lengths + before)[phone], durations[phone]
    nearest = offset.clamp(min=0).minimum(duration - 1)  # -1 in a pause that has no frame
    rows = frames[(durations.cumsum(0) - durations)[phone] + nearest]
    own = Features.of(rows * (duration > 0).float()[:, None])
    silent = (offset != nearest) | (duration == 0)
    envelope = own.envelope.masked_fill(silent[:, None], SILENT_ENVELOPE)
    return own._replace(envelope=envelope).joined()
