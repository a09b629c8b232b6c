# Written by `make conf`, from the declarations in fastspeech/config.
# Speak a text: audio, with its mel spectrogram, timings, subtitles and a picture.
# Example: python infer.py ckpt=runs/mine text="Hello, world." out=hello.wav

defaults:
  - _self_
  - precision: auto  # Floating-point mode: fp32, tf32, fp16_amp, bf16_amp, fp16_master or
                     # bf16_master.

# Voice
ckpt: starter    # Voice to use: a run folder, a checkpoint, a voice file, an ONNX export, or
                 # starter (the bundled voice).
speaker: null    # Name of the speaker, or several names with commas to blend them. The default is
                 # the voice's first.
reference: null  # Recording of a person to speak like, of about 15 seconds. It needs no text. Use
                 # it only with their consent.
vocoder: auto    # Vocoder that makes the waveform: griffin_lim, or the path of a HiFi-GAN; auto is
                 # the voice's own renderer, if it has one.

# Text
text: null         # Text to speak. With neither text nor text_file, a sample sentence is spoken.
text_file: null    # File to speak, or - for standard input: text, HTML or an EPUB.
text_format: auto  # Markup of the text: plain, ssml, markdown or html; auto detects it.
lexicon: null      # File of your own pronunciations, with lines such as: nginx = engine x

# Prosody
pace: 1.0         # Speaking rate, from 0.25 to 4. With 2, speech is twice as fast.
pitch: 0.0        # Shift of the pitch in semitones, from -12 to 12.
pitch_range: 1.0  # Scale of the pitch's movement, from 0 to 4. With 0 speech is flat, and with 2
                  # twice as lively.
energy: 0.0       # Change of loudness in decibels, from -40 to 40.
temperature: 1.0  # How freely the melody and rhythm are sampled, from 0 to 2. With 0 they are the
                  # mean.
seed: 0           # Take to speak. Another seed gives the same text another melody.

# Output
out: speech.wav     # Audio file to write, or - for standard output. Its suffix chooses the format:
                    # wav, mp3, flac, ogg, opus, aac, pcm, or m4b or m4a for an audiobook with
                    # chapters.
lines: false        # Write one audio file for each line of the text, in the folder that out names.
audio_format: auto  # Audio format for out=- and lines=true; auto is wav.
sample_rate: null   # Sample rate of the written audio, in Hz. The default is the voice's own.
side_files: true    # Also write the mel (.npy), timings (.json), subtitles (.srt, .vtt) and a
                    # picture (.png) beside the audio.
overwrite: false    # Replace files even if infer did not write them.

# Hardware and speed
device: auto   # Device to compute on: cpu, cuda or cuda:N; auto is a GPU if there is one.
backend: auto  # What runs the voice: onnx (ONNX Runtime, on a CPU in fp32) or torch; auto is onnx
               # unless there is a GPU, or another key needs torch.
kernels: auto  # Kernels to use: native (an error if they cannot load) or reference (plain PyTorch).
