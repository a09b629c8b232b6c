"""From the model's frames of a sentence to speech: its level, its silences, its audio and times."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fastspeech.audio import MelSettings
from fastspeech.audio.features.mel import MEL_PER_DECIBEL, SILENT_MEL
from fastspeech.audio.io import limit
from fastspeech.synthesis.silences import Rendered
from fastspeech.synthesis.speech import Speech
from fastspeech.synthesis.utterance import Utterance
from fastspeech.text import Timing, Word, timings
from fastspeech.text.phones import NO_WORD
from fastspeech.vocoders import Vocoder
from fastspeech.vocoders.source_filter import Renderer, louder, with_silence

# Seconds of silence before and after a sentence. Training clips are cut too close to teach it, and
# without it sentences run together and a listener misses the first sound.
MARGIN_SECONDS = 0.15
_PARAGRAPH = 0.5  # more, after a paragraph
LEAST_COMMA_SECONDS = 0.15  # readers skip many commas, and a voice learns that from them
_RUN_UP, _FADE = 4, 64  # beside a break: frames of silence for the vocoder, and samples of fade
# Of a break longer than these seconds, a sentence holds only these frames, which a window fits in.
_LONGEST_HELD, _HELD = 10.0, 16


def render(
    utterance: Utterance,
    mel: Tensor,
    durations: Tensor,
    vocoder: Vocoder | None,
    settings: MelSettings,
    renderer: Renderer | None = None,
) -> Rendered:
    """`mel` is `[frames, bands]`, or the features that `renderer` takes. `durations` is `[phones]`.

    After a renderer, the mel is that of its audio, and a `vocoder` makes other audio from it.
    """
    amplify, pad = (louder, with_silence) if renderer else (amplified, _padded)
    pieces, breaks = list(mel.split(durations.tolist())), _breaks(utterance, settings)
    longest = round(_LONGEST_HELD / settings.frame_seconds)
    left_out = {index: frames - _HELD for index, frames in breaks.items() if frames > longest}
    for index, (piece, style) in enumerate(zip(pieces, utterance.styles, strict=True)):
        if gain := utterance.delivery.energy + style.energy:
            piece = amplify(piece, gain)
        if index in breaks:
            piece = pad(piece[:0], 0, breaks[index] - left_out.get(index, 0))
        elif utterance.phones[index].word == NO_WORD:
            piece = pad(piece, *_silence(utterance, index, len(piece), settings.frame_seconds))
        pieces[index] = piece

    lengths, mel = [len(piece) for piece in pieces], torch.cat(pieces)
    if renderer:
        audio = np.concatenate(list(_vocode(pieces, breaks, renderer, settings.hop, pad)))
        mel = renderer.mel(torch.from_numpy(audio).to(mel.device))
    if vocoder:
        audio = np.concatenate(list(_vocode(mel.split(lengths), breaks, vocoder, settings.hop)))
    words = utterance.words
    word_times, phone_times = timings(
        [word.text for word in words],
        utterance.phones,
        lengths,
        settings.frame_seconds,
    )
    speech = Speech(
        limit(audio),
        mel.T.cpu().numpy(),
        settings,
        " ".join(word.text + word.pause for word in words),
        word_times,
        phone_times,
        _written(words, word_times),
        list(utterance.notices),
    )
    return Rendered(speech, lengths, left_out)


def amplified(mel: Tensor, decibels: float) -> Tensor:
    """Energy is a gain on the log-mel, which meets the decibels exactly."""
    return (mel + decibels * MEL_PER_DECIBEL).clamp(min=SILENT_MEL) if decibels else mel


def _padded(mel: Tensor, before: int, after: int) -> Tensor:
    return functional.pad(mel, (0, 0, before, after), value=SILENT_MEL)


def _breaks(utterance: Utterance, settings: MelSettings) -> dict[int, int]:
    """The frames of the pauses whose length is given, by their index among the phones."""
    phones, words = utterance.phones, utterance.words
    given = {0: words[0].silence_before} | {
        index: words[phones[index - 1].word].silence_after
        for index in range(1, len(phones))
        if phones[index].word == NO_WORD
    }
    frames = {i: round(s / settings.frame_seconds) for i, s in given.items() if s is not None}
    edits = utterance.edits.items()
    return frames | {i: edit.frames for i, edit in edits if i in given and edit.frames is not None}


def _silence(
    utterance: Utterance, index: int, frames: int, frame_seconds: float
) -> tuple[int, int]:
    """Frames to add before and after a pause to which the model gave `frames`.

    The Piper export follows the same rules, in `export/piper/speaking.py`.
    """
    pace = utterance.delivery.pace * utterance.styles[index].rate
    margin = round(MARGIN_SECONDS / frame_seconds)
    if index == 0:
        return round(margin / pace), 0
    if index < len(utterance.phones) - 1:
        return 0, max(round(LEAST_COMMA_SECONDS / frame_seconds / pace) - frames, 0)
    both = 2 * margin + utterance.words[-1].ends_paragraph * _PARAGRAPH / frame_seconds
    return 0, round(both / pace) - round(margin / pace)


def _vocode(
    pieces: Sequence[Tensor],
    breaks: dict[int, int],
    vocoder: Vocoder,
    hop: int,
    pad: Callable[[Tensor, int, int], Tensor] = _padded,
) -> Iterator[np.ndarray]:
    """A vocoder's window would carry the words into a break, so it gets what lies between them."""
    for is_break, run in groupby(range(len(pieces)), key=breaks.__contains__):
        indices = list(run)
        mel = torch.cat([pieces[index] for index in indices])
        if is_break:
            yield np.zeros(len(mel) * hop, np.float32)
            continue
        before, after = (_RUN_UP * (edge in breaks) for edge in (indices[0] - 1, indices[-1] + 1))
        audio = vocoder(pad(mel, before, after)).cpu().numpy()[before * hop :][: len(mel) * hop]
        fade = np.linspace(0, 1, _FADE, dtype=np.float32)
        audio[:_FADE] *= fade if before else 1
        audio[-_FADE:] *= fade[::-1] if after else 1
        yield audio


def _written(words: Sequence[Word], times: Sequence[Timing]) -> list[Timing]:
    """The text as written, in pieces that each last as long as the words said for them."""
    pieces: list[Timing] = []
    for word, time in zip(words, times, strict=True):
        if word.written or not pieces:
            pieces.append(replace(time, text=word.written))
        else:
            pieces[-1] = replace(pieces[-1], end=time.end)
    return pieces
