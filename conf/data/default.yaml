# Written by `make conf`, from the declarations in fastspeech/config.
path: null            # a corpus folder, its metadata file or a long recording; the demo by default
layout: auto          # ljspeech, piper, filelist, vits, nemo, audiofolder, common_voice, vctk, kaldi, side_by_side or long
language: en-us       # an eSpeak NG language, or characters
cache_dir: null       # for prepared features and downloads; the user's cache folder if not given
trim: true            # cut the silence at each clip's ends
level: true           # bring every clip's speech to one loudness
alignments: null      # a folder of TextGrids, such as MFA's, whose word boundaries are kept
url: null             # a tar archive of a corpus, downloaded if data.path is not given
sha256: null          # that archive's checksum
sample_rate: 22050    # of the voice, from 16000 to 48000; the recordings are resampled to it
encoding: null        # of the text files that are not Unicode; the language's Windows code page if not given
audio_column: null    # the name or number (from 1) of the metadata's column that names the recordings
text_column: null     # likewise, of the transcripts
speaker_column: null  # likewise, of the speakers; none makes any corpus one speaker's
script: null          # the text or subtitles of long recordings, if it is not beside them
transcribe: false     # have a recogniser write the transcripts that are missing
recogniser: auto      # for data.transcribe: a Whisper model's name on Hugging Face, or its folder
