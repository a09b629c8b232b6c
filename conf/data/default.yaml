# Written by `make conf`, from the declarations in fastspeech/config.

# Corpus
path: null       # Corpus to read: a folder, its metadata file or a long recording. The default is
                 # the bundled demo.
language: en-us  # Language of the transcripts: an eSpeak NG code, or characters to train on
                 # letters.
url: null        # Address of a corpus's tar archive, which is downloaded if data.path is not given.
sha256: null     # SHA-256 checksum of the archive at data.url.
cache_dir: null  # Folder for prepared features and downloads. The default is the user's cache
                 # folder.

# Corpus metadata
layout: auto          # Layout of the corpus, which auto detects: ljspeech, piper, filelist, vits,
                      # nemo, audiofolder, common_voice, vctk, kaldi, side_by_side, long.
encoding: null        # Encoding of text files that are not Unicode. The default is the language's
                      # Windows code page.
audio_column: null    # Name or number (from 1) of the metadata column that names the recordings.
text_column: null     # Name or number (from 1) of the metadata column that holds the transcripts.
speaker_column: null  # Name or number (from 1) of the metadata column that names the speakers. With
                      # none, the whole corpus is one speaker's.
alignments: null      # Folder of TextGrids, such as MFA's, whose word boundaries the aligner keeps.

# Corpus audio
sample_rate: 22050  # Sample rate of the voice, from 16000 to 48000 Hz. The recordings are resampled
                    # to it.
trim: true          # Cut the silence at both ends of each clip.
level: true         # Bring the speech of every clip to the same loudness.

# Long or untranscribed recordings
script: null       # Text or subtitles of long recordings, if they are not beside the audio.
transcribe: false  # Have a speech recogniser write the transcripts that are missing.
recogniser: auto   # Whisper model for data.transcribe: its name on Hugging Face, or its folder.
