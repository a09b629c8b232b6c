# The starter voice's size. Trained on many speakers, it can clone a voice from a recording.
name: medium
width: 192
encoder_blocks: 3
decoder_blocks: 4
heads: 2
head_width: 48
conv_width: 512
predictor_width: 64
dropout: 0.1
output: auto  # source_filter, or mel for a spectrogram alone
attention: auto  # true only for base, or with output=mel; false leaves convolutions alone
melody: auto  # true in a new voice: it samples its prosody, and rises on a question
profiles: true  # whether it reads a speaker's profile, which cloning needs
