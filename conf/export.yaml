# Write a voice as ONNX, or its mels for tuning a vocoder.
# Example: python -m fastspeech export ckpt=runs/mine out=voice.onnx

ckpt: ???  # a run folder, a checkpoint or a voice file (required)
out: ???   # the file or folder to write (required)
