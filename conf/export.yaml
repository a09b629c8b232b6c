# Written by `make conf`, from the declarations in fastspeech/config.
# Write a voice for Piper or as ONNX, or its mels for tuning a vocoder.
# Example: python -m fastspeech export ckpt=runs/mine format=piper out=voice.onnx
# Example: python -m fastspeech export reference=me.m4a format=piper out=voice.onnx
# Example: python -m fastspeech export ckpt=runs/mine out=voice.onnx
# Example: python -m fastspeech export ckpt=runs/mine format=mels data.path=corpus out=mels
# The data keys and device are for format=mels. The language is always the voice's.

defaults:
  - _self_
  - data: default

# Voice
ckpt: null       # Voice to use: a run folder, a checkpoint, a voice file, an ONNX export, or
                 # starter (the bundled voice).
reference: null  # Recording of a person to speak like, of about 15 seconds. It needs no text. Use
                 # it only with their consent.

# Output
out: ???      # File to write, ending in .onnx, or with format=mels a folder. Required.
format: onnx  # Format to write: onnx for a plain graph, piper for Piper and sherpa-onnx, or mels
              # for the corpus as this voice speaks it, to tune a HiFi-GAN on.
device: auto  # Device to compute on: cpu, cuda or cuda:N; auto is a GPU if there is one.
