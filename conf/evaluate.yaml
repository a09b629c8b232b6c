# Written by `make conf`, from the declarations in fastspeech/config.
# Score a voice, and write scores.json and report.html.
# Example: python -m fastspeech evaluate ckpt=runs/mine out=scores
# Example: python -m fastspeech evaluate ckpt=runs/mine data.path=my_recordings out=scores
# With neither data.path nor text_file, it scores 50 everyday English sentences.
# The language is always the voice's. The recogniser needs the asr extra.

defaults:
  - _self_
  - data: default

# Voice
ckpt: ???      # Voice to use: a run folder, a checkpoint, a voice file, an ONNX export, or starter
               # (the bundled voice). Required.
speaker: null  # Speaker to score. The default is each clip's own speaker, or the voice's first.
vocoder: auto  # Vocoder that makes the waveform: griffin_lim, or the path of a HiFi-GAN; auto is
               # the voice's own renderer, if it has one.
device: auto   # Device to compute on: cpu, cuda or cuda:N; auto is a GPU if there is one.

# Scoring
out: ???          # Folder for the scores and the report, outside the corpus. Required.
text_file: null   # File of sentences to score, one a line, or - for standard input.
clips: auto       # Most clips or lines to score; auto is the held-out clips, or every line.
recogniser: auto  # Whisper or CTC model that counts word errors: its name on Hugging Face, its
                  # folder, or none.
mos: auto         # Predict a mean opinion score; auto does so if the mos extra is installed.
similarity: auto  # Measure likeness to the speaker of the recordings in data.path; auto does so if
                  # the similarity extra is installed.
