"""The one inference pass: `predict`, then `render`. Speaking runs it, and export traces it.

Both functions are pure. Their arguments are on the host, and they take several sentences as one
packed batch. Under `ops.tracing.exporting` they take one sentence.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from fastspeech.model.batch import Batch, Frames
from fastspeech.model.durations import Timeline, pause_silence, round_durations
from fastspeech.model.fastspeech import AcousticModel
from fastspeech.model.heads import Head
from fastspeech.model.interface import (
    MAX_DURATION,
    Controls,
    Decoding,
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
from fastspeech.vocoders.loading import Vocoder, load_vocoder

_MEL_REACH = 2  # frames of audio on each side of its own that a frame's mel is measured on

Window = tuple[Tensor, Tensor]  # the start and stop of some of a sentence's spoken frames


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
    return [
        Rendering(*vocode(model.head, each.frames, vocoder), each.pitch, each.lengths)
        for each in decode(model, predictions, controls)
    ]


def decode(
    model: AcousticModel,
    predictions: Sequence[Prediction],
    controls: Sequence[Controls],
    window: Window | None = None,
) -> list[Decoding]:
    """Return each sentence's frames. An export may ask for a `window` of its one sentence."""
    phones, device = packing_of([each.encoded for each in predictions]), model.device
    head, reach = model.head, model.decoder.stack.reach

    def pack(*values: Tensor) -> Tensor:
        return phones.pack(values).to(device)

    layout = Frames.of(phones.pack([each.durations for each in predictions]), phones)
    timelines = [
        None if each.silence is None else Timeline.of(each.durations, each.silence, own.breaks)
        for each, own in zip(predictions, controls, strict=True)
    ]
    if window is not None and timelines[0] is not None:
        timeline = timelines[0].between(*window)
        if reach is not None:  # so only the frames near the window need decoding
            first = (timeline.source.min() - reach).clamp(min=0)
            layout = layout.between(first, timeline.source.max() + reach + 1)
            timeline = timeline._replace(source=timeline.source - first)
        timelines = [timeline]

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

    decodings, unpacked = [], map(layout.packing.unpack, (rows, layout.phone, pitch))
    for prediction, spoken, rows, phone, pitch in zip(
        predictions, timelines, *unpacked, strict=True
    ):
        lengths = prediction.durations
        if spoken is not None:
            rows, pitch = spoken.apply(rows, head.silence), pitch[spoken.source.to(device)]
            lengths = spoken.lengths
        decodings.append(Decoding(rows, pitch, lengths, phone))
    return decodings


def vocode(
    head: Head, frames: Tensor, vocoder: Vocoder | None = None
) -> tuple[Tensor | None, Tensor]:
    """Return the audio and the mel of one sentence's frames."""
    with without_autocast(frames):
        audio = head.renderer(frames) if head.renderer else None
        mel = head.mel(frames, audio)
        return vocoder(mel) if vocoder else audio, mel


def vocode_window(head: Head, frames: Tensor, window: Window) -> tuple[Tensor | None, Tensor]:
    """Return a window of what `vocode` gives. `frames` may end `LOOKAHEAD` frames after it."""
    start, stop = window
    first, last = (start - _MEL_REACH).clamp(min=0), stop + _MEL_REACH
    audio = head.render_between(frames, first, last) if head.renderer else None
    mel, hop = head.mel(frames[first:last], audio), head.settings.hop
    start, stop = start - first, stop - first
    return None if audio is None else audio[start * hop : stop * hop], mel[start:stop]


def _gliding(stats: SpeakerStats, glide: Tensor, frames: Frames) -> SpeakerStats:
    """Raise each frame's mean pitch along a line through the ends of its phones."""
    before, after = glide[(frames.phone - 1).clamp(min=0)], glide[frames.phone]
    gained = before + (after - before) * (frames.offset + 0.5) / frames.duration
    return stats._replace(pitch_mean=stats.pitch_mean + stats.pitch_deviation * gained[:, None])


def neutral_controls(prediction: Prediction) -> Controls:
    """Return the controls that change nothing in a prediction."""
    zeros = torch.zeros_like(prediction.prosody[:, 0])
    return Controls(pitch=zeros, pitch_range=torch.ones_like(zeros), energy=zeros)


def teacher_forced_mels(model: AcousticModel, batch: Batch) -> list[Tensor]:
    """Return each clip's `[frames, bands]` mel, decoded from its true durations and prosody."""
    _, raw, stats = model(batch)
    clips = batch.frames.packing.unpack(model.head.frames(raw, stats))
    return [vocode(model.head, frames)[1] for frames in clips]


def choose_vocoder(name: str | Path, head: Head, filterbank: Tensor) -> Vocoder | None:
    """Load the vocoder that `vocoder=` names, or return `None` for the head's own renderer."""
    if str(name) == "auto" and head.renderer:
        return None
    return load_vocoder(name, head.settings, filterbank)
