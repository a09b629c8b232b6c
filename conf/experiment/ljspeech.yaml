# @package _global_
# The LJ Speech Dataset (24 hours, a download of 2.7 GB), with the whole recipe for base on a GPU.
defaults:
  - override /model: base

data:
  url: https://data.keithito.com/data/speech/LJSpeech-1.1.tar.bz2
  sha256: be1a30453f28eb8dd26af4101ae40cbf2c50413b1bb21936cbcdc6fae3de8aa5

train:
  max_steps: 185000  # 400 epochs
  batch_frames: 16000
  learning_rate: 5.0e-4
  checkpoint_every: 10000
  log_every: 100
