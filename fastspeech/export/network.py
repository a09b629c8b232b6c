"""`FastSpeech.infer` for one sentence, as an ONNX graph.

It is written out and not traced: the model's packed rows and kernels have no ONNX form, and
PyTorch's exporters change from release to release. `check.py` holds the two to the same results.
"""

import math

import numpy as np

from fastspeech.audio.mel import MEL_PER_DECIBEL, SILENT_MEL
from fastspeech.export import layers
from fastspeech.export.graph import Graph, Value
from fastspeech.model import FastSpeech
from fastspeech.model.fastspeech import MAX_DURATION
from fastspeech.text import PAUSES
from fastspeech.voice import VoiceFile

CONTROLS = {
    "pace": "A factor from 0.25 to 4: 1 changes nothing, and 2 is twice as fast.",
    "pitch": "Semitones to add: 0 changes nothing.",
    "pitch_range": "A factor on the pitch's movement: 1 changes nothing, 0 is flat.",
    "energy": "Decibels to add: 0 changes nothing.",
}


def least_frames(voice: VoiceFile) -> np.ndarray:
    """`[symbols]`: a pause may vanish, and a sound may not."""
    return np.array([symbol not in PAUSES for symbol in voice.symbols], np.int64)


def build_graph(voice: VoiceFile) -> Graph:
    graph, model, config = Graph(), voice.load_model(), voice.model
    about = "Each phone's symbol, stress and place: indices into the metadata's lists of them."
    codes = graph.input("phones", np.int64, ["phones", 3], about)
    speaker = graph.input("speaker", np.int64, [1], "An index into the metadata's speakers.")
    controls = {name: graph.input(name, np.float32, [1], text) for name, text in CONTROLS.items()}

    symbol, stress, place = (codes.op("Gather", column, axis=1) for column in range(3))
    x = symbol.look_up(model.symbol.weight) + stress.look_up(model.stress.weight)
    x = layers.stack(model.encoder, x + place.look_up(model.place.weight), config)
    x = x + speaker.look_up(model.speaker.weight)

    log_durations = layers.predictor(model.duration, x).op("Squeeze", [1])
    least = symbol.look_up(least_frames(voice).astype(np.float32))
    ends = _ends(log_durations, least, controls["pace"])
    durations = ends - ends.op("Slice", [0], [-1], [0]).op("Pad", [1, 0])
    about = "The frames that each phone lasts."
    durations = graph.output(durations, "durations", np.int64, ["phones"], about)

    # The model reads pitch as a standard score for its speaker.
    semitones = speaker.look_up([float(own.pitch_deviation) for own in voice.speakers])
    pitch = layers.predictor(model.pitch, x) * controls["pitch_range"]
    pitch = pitch + controls["pitch"] / semitones
    energy = layers.predictor(model.energy, x)
    x = x + layers.linear(model.prosody, pitch.op("Concat", energy, axis=1))
    x = graph.named(x, "encoded", np.float32, ["phones", config.width])

    frames = graph.op("Range", 0, ends.op("Gather", -1), 1)
    phone = frames.column().op("GreaterOrEqual", ends).cast(np.int64)
    phone = graph.named(
        phone.op("ReduceSum", [1], keepdims=0), "frame_phones", np.int64, ["frames"]
    )
    x = phone.look_up(x) + _timing(model, phone, durations)
    mel = layers.linear(model.mel, layers.stack(model.decoder, x, config)) + model.mel_mean
    mel = _amplified(mel, controls["energy"])
    shape: list[int | str] = [voice.mel.bands, "frames"]
    graph.output(mel.op("Transpose", perm=[1, 0]), "mel", np.float32, shape, "The log-mel.")
    return graph


def _ends(log_durations: Value, least: Value, pace: Value) -> Value:
    """`[phones]`: the frame at which each ends, as in `whole_frames`, and in its float64."""
    double = np.float64
    least = least.cast(double)
    wanted = (log_durations.cast(double).op("Exp") - double(1)).op("Min", double(MAX_DURATION))
    wanted = wanted.op("Max", least)
    total = wanted.op("ReduceSum") / pace.cast(double)
    # In place of a loop that holds short phones at their least, row i supposes that phone i is the
    # shortest one not held. Every wrong supposition gives too large a scale.
    held = (least.column() * wanted).op("Less", wanted.column() * least).cast(double)
    free = (held * double(-1) + double(1)) * wanted
    left = total - (held * least).op("ReduceSum", [1], keepdims=0)
    scale = (left / free.op("ReduceSum", [1], keepdims=0).op("Max", double(1e-9))).op("ReduceMin")
    ends = (wanted * scale).op("Max", least).op("CumSum", 0) + double(0.5)
    return ends.op("Floor").cast(np.int64)


def _amplified(mel: Value, decibels: Value) -> Value:
    """As `rendering.amplified`."""
    changed = (mel + decibels * MEL_PER_DECIBEL).op("Max", SILENT_MEL)
    return decibels.op("Equal", 0.0).op("Where", mel, changed)


def _timing(model: FastSpeech, phone: Value, durations: Value) -> Value:
    """`[frames, width]`: how far through its phone each frame is, and how long that lasts."""
    durations = durations.cast(np.float32)
    starts = durations.op("CumSum", 0, exclusive=1)
    duration = phone.look_up(durations).column()
    offset = layers.positions(phone).cast(np.float32) - phone.look_up(starts)
    progress = (offset.column() + 0.5) / duration
    angle = progress * math.pi
    parts = progress * 2.0 - 1.0, angle.op("Sin"), (angle * 2.0).op("Sin"), duration.op("Log") - 2.0
    return layers.linear(model.timing, phone.graph.op("Concat", *parts, axis=1))
