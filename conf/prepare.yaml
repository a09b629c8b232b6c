# Fill the feature cache ahead of training. It needs no GPU.
# Example: python -m fastspeech prepare data.path=my_recordings

defaults:
  - _self_
  - data: default
  - model: auto
  - experiment: null  # an overlay from conf/experiment; ljspeech downloads that corpus
