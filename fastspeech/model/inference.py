"""The one inference pass: `predict`, then `render`. Speaking runs it, and export traces it.

Both functions are pure. Their arguments are on the host, and they take several sentences as one
packed batch. Under `ops.tracing.exporting` they take one sentence, with no breaks.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

import torch
from torch import Tensor

from fastspeech.model.batch import Batch, Frames
from fastspeech.model.durations import Silence, insert_silence, pause_silence, round_durations
from fastspeech.model.fastspeech import AcousticModel
from fastspeech.model.heads import Head
from fastspeech.model.heads.mel import silence_mel
from fastspeech.model.interface import (
    MAX_DURATION,
    Controls,
    Prediction,
    Rendering,
    Sentence,
    SpeakerStats,
    map_arrays,
)
from fastspeech.model.melody import RISE_ENERGY, glide_for, noise_for, with_ending
from fastspeech.model.speaker import select_stats
from fastspeech.ops.arithmetic import without_autocast
from fastspeech.ops.one_clip import packing_of
from fastspeech.vocoders import Vocoder, load_vocoder

_RUN_UP_FRAMES = 4  # of silence that a vocoder is given beside a break
_FADE_SAMPLES = 64  # into and out of a break


def predict(model: AcousticModel, sentences: Sequence[Sentence]) -> list[Prediction]:
    """Predict each phone's duration, pitch and energy, and the silence round each pause."""
    tokens = [sentence.tokens for sentence in sentences]
    phones, device = packing_of(tokens), model.device
    on_device = phones.to(device)

    def pack(values: Iterable[Tensor]) -> Tensor:
        return phones.pack([*values]).to(device)

    speakers = map_arrays(lambda *rows: torch.cat(rows).to(device), *(s.speaker for s in sentences))
    labels = (s.tokens[:, 0] * 0 if s.labels is None else s.labels for s in sentences)
    encoded = model.encode(pack(tokens), pack(labels), on_device, speakers)
    sampling: tuple[Tensor, ...] = ()
    if model.has_melody and sentences[0].temperature is not None:
        temperatures = torch.cat([sentence.temperature for sentence in sentences]).float()
        sampling = pack(map(noise_for, sentences)), temperatures[phones.clip, None].to(device)
    log_durations, prosody = model.variance_adaptor.predict(encoded, on_device, *sampling)

    encoded, log_durations, prosody = (x.float().cpu() for x in (encoded, log_durations, prosody))
    prosody = prosody + 0 * log_durations[:, None]  # a NaN must reach the caller
    log_durations = log_durations.masked_fill(log_durations.isnan(), 0)
    lengths = (log_durations.double().exp() - 1).clamp(0, MAX_DURATION)  # ONNX has no expm1

    predictions, unpacked = [], map(phones.unpack, (encoded, prosody, lengths))
    for sentence, encoded, prosody, lengths in zip(sentences, *unpacked, strict=True):
        glide = None
        if model.has_melody and sentence.labels is not None:
            glide = glide_for(lengths, sentence)
            pitch = with_ending(prosody[:, 0], lengths, sentence)
            prosody = torch.stack([pitch, prosody[:, 1] + RISE_ENERGY * (glide > 0).float()], dim=1)
        durations = round_durations(lengths, sentence.min_durations, sentence.pace, sentence.rate)
        silence = pause_silence(sentence, durations, model.head.settings.frame_seconds)
        _, stats, profile = sentence.speaker
        predictions.append(Prediction(encoded, stats, prosody, durations, silence, profile, glide))
    return predictions


def render(
    model: AcousticModel,
    predictions: Sequence[Prediction],
    controls: Sequence[Controls],
    vocoder: Vocoder | None = None,
) -> list[Rendering]:
    """Decode each prediction under its controls, add its silence, and make its audio and mel.

    A `vocoder` makes the audio from the mel, in place of the head's own renderer.
    """
    phones, device, head = (
        packing_of([each.encoded for each in predictions]),
        model.device,
        model.head,
    )

    def pack(*values: Tensor) -> Tensor:
        return phones.pack(values).to(device)

    layout = Frames.of(phones.pack([each.durations for each in predictions]), phones)
    frames, packed = layout.to(device), map_arrays(pack, *controls)
    stats = map_arrays(
        lambda *rows: torch.cat(rows)[phones.clip].to(device), *(each.stats for each in predictions)
    )
    prosody = pack(*(each.prosody for each in predictions))
    prosody, stats = head.control_pitch(prosody, stats, packed)
    profiles = map_arrays(
        lambda *rows: torch.cat(rows).to(device), *(p.profile for p in predictions)
    )
    raw = model.decode(pack(*(each.encoded for each in predictions)), prosody, frames, profiles)
    by_frame = select_stats(stats, frames.phone)
    if predictions[0].glide is not None:
        by_frame = _gliding(by_frame, pack(*(each.glide for each in predictions)), frames)
    rows = head.frames(raw, by_frame)
    rows = head.amplify(rows, packed.energy[frames.phone, None])
    phone_pitch = (stats.pitch_mean + stats.pitch_deviation * prosody[:, :1])[:, 0]
    pitch = head.pitch(rows, phone_pitch[frames.phone])

    renderings, unpacked = [], map(layout.packing.unpack, (rows, layout.phone, pitch))
    for prediction, own, rows, phone, pitch in zip(predictions, controls, *unpacked, strict=True):
        rows, lengths = _add_silence(head, rows, prediction, own)
        audio, mel = _vocode(head, rows, vocoder, _runs(lengths, own))
        renderings.append(Rendering(audio, mel, lengths, phone, pitch))
    return renderings


def _gliding(stats: SpeakerStats, glide: Tensor, frames: Frames) -> SpeakerStats:
    """Raise each frame's mean pitch along a line through the ends of its phones."""
    before, after = glide[(frames.phone - 1).clamp(min=0)], glide[frames.phone]
    gained = before + (after - before) * (frames.offset + 0.5) / frames.duration
    return stats._replace(pitch_mean=stats.pitch_mean + stats.pitch_deviation * gained[:, None])


def neutral_controls(prediction: Prediction) -> Controls:
    """Return the controls that change nothing in a prediction."""
    zeros = torch.zeros_like(prediction.prosody[:, 0])
    return Controls(pitch=zeros, pitch_range=torch.ones_like(zeros), energy=zeros, breaks={})


def _add_silence(
    head: Head, frames: Tensor, prediction: Prediction, controls: Controls
) -> tuple[Tensor, Tensor]:
    """Return the frames with their pauses' silence and their breaks, and each phone's length."""
    kept, padding = prediction.durations, prediction.silence
    if padding is None:
        return frames, kept
    if controls.breaks:
        pauses = list(controls.breaks)
        is_kept = torch.ones_like(kept, dtype=torch.bool)
        is_kept[pauses] = False
        frames = frames[is_kept.repeat_interleave(kept).nonzero()[:, 0].to(frames.device)]
        kept, padding = kept * is_kept, padding.clone()
        padding[pauses] = torch.tensor([(0, length) for length in controls.breaks.values()])
    return insert_silence(frames, kept, padding, head.silence), kept + padding.sum(dim=1)


def _runs(lengths: Tensor, controls: Controls) -> list[tuple[bool, int]]:
    """Return whether each run of phones is a break, and its frames. No break gives no runs."""
    if not controls.breaks:
        return []
    runs = groupby(enumerate(lengths.tolist()), key=lambda phone: phone[0] in controls.breaks)
    return [(is_break, sum(length for _, length in run)) for is_break, run in runs]


def _vocode(
    head: Head,
    frames: Tensor,
    vocoder: Vocoder | None = None,
    runs: Sequence[tuple[bool, int]] = (),
) -> tuple[Tensor | None, Tensor]:
    """Return the audio and the mel of one clip's frames. `runs` gives its breaks, if it has any."""
    audio, hop = None, head.settings.hop
    with without_autocast(frames):
        if head.renderer:
            audio = _between_breaks(head.renderer, frames, runs, head.silence, hop)
        mel = head.mel(frames, audio)
        if vocoder:
            audio = _between_breaks(vocoder, mel, runs, silence_mel, hop)
    return audio, mel


def _between_breaks(
    vocoder: Vocoder, frames: Tensor, runs: Sequence[tuple[bool, int]], silence: Silence, hop: int
) -> Tensor:
    """Vocode each run between breaks alone, since a window would carry the words into a break."""
    if not runs:
        return vocoder(frames)
    fade, pieces = torch.linspace(0, 1, _FADE_SAMPLES, device=frames.device), []
    for index, rows in enumerate(frames.split([length for _, length in runs])):
        if runs[index][0]:
            pieces.append(rows.new_zeros(len(rows) * hop, dtype=torch.float32))
            continue
        before = _RUN_UP_FRAMES if index > 0 else 0
        after = _RUN_UP_FRAMES if index < len(runs) - 1 else 0
        kept, padding = torch.tensor([len(rows)]), torch.tensor([[before, after]])
        audio = vocoder(insert_silence(rows, kept, padding, silence))
        audio = audio[before * hop :][: len(rows) * hop]
        if before:
            audio[:_FADE_SAMPLES] *= fade
        if after:
            audio[-_FADE_SAMPLES:] *= fade.flip(0)
        pieces.append(audio)
    return torch.cat(pieces)


def teacher_forced_mels(model: AcousticModel, batch: Batch) -> list[Tensor]:
    """Return each clip's `[frames, bands]` mel, decoded from its true durations and prosody."""
    _, raw, stats = model(batch)
    clips = batch.frames.packing.unpack(model.head.frames(raw, stats))
    return [_vocode(model.head, frames)[1] for frames in clips]


def choose_vocoder(name: str | Path, head: Head, filterbank: Tensor) -> Vocoder | None:
    """Load the vocoder that `vocoder=` names, or return `None` for the head's own renderer."""
    if str(name) == "auto" and head.renderer:
        return None
    return load_vocoder(name, head.settings, filterbank)
