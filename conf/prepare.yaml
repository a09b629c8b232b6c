# Written by `make conf`, from the declarations in fastspeech/config.
# Fill the feature cache ahead of training. It needs no GPU.
# Example: python -m fastspeech prepare data.path=my_recordings

defaults:
  - _self_
  - data: default
  - model: auto  # Unused, but an experiment may choose one.
  - experiment: null  # File of settings to start from, in conf/experiment, such as smoke or
                      # ljspeech.
