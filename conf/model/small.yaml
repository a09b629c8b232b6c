# For minutes of audio, or for a CPU.
name: small
width: 128
encoder_blocks: 2
decoder_blocks: 2
heads: 2
head_width: 32
conv_width: 256
predictor_width: 64
dropout: 0.1
output: auto  # source_filter, or mel for a spectrogram alone
attention: auto  # true only for base, or with output=mel; false leaves convolutions alone
melody: auto  # true in a new voice: it samples its prosody, and rises on a question
profiles: false  # whether it reads a speaker's profile, which cloning needs
