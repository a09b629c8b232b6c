"""A voice as Piper and sherpa-onnx run it: one graph from their phoneme ids to a waveform."""

from fastspeech.export.piper.files import write_piper
