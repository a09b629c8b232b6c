# Written by `make conf`, from the declarations in fastspeech/config.
# Print a voice's name, author, licence, credits, language, speakers and size.
# Example: python -m fastspeech info ckpt=runs/mine

# Voice
ckpt: starter  # Voice to use: a run folder, a checkpoint, a voice file, an ONNX export, or starter
               # (the bundled voice).
