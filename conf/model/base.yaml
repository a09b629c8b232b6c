# The size of the FastSpeech paper, for hours of audio on a GPU.
name: base
width: 384
encoder_blocks: 6
decoder_blocks: 6
heads: 2
head_width: 64
conv_width: 1536
predictor_width: 128
dropout: 0.1
output: auto  # source_filter, or mel for a spectrogram alone
attention: auto  # true only for base, or with output=mel; false leaves convolutions alone
melody: auto  # true in a new voice: it samples its prosody, and rises on a question
profiles: false  # whether it reads a speaker's profile, which cloning needs
