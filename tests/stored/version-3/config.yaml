# The settings of a fastspeech run, with every auto value fixed.
version: 2
data:
  path: null
  layout: auto
  language: en-us
  cache_dir: null
  trim: true
  level: true
  alignments: null
  url: null
  sha256: null
model:
  name: tiny
  width: 32
  encoder_blocks: 1
  decoder_blocks: 1
  heads: 2
  head_width: 8
  conv_width: 48
  predictor_width: 8
  dropout: 0.1
precision:
  name: fp16_master
  weights: float16
  loss_scale: dynamic
  autocast: null
  tf32: false
train:
  max_steps: 100
  max_minutes: null
  batch_frames: 700
  learning_rate: 0.003
  weight_decay: 0.1
  clip_norm: 1.0
  checkpoint_every: 100
  log_every: 1
  compile: false
  cuda_graph: true
  profile: false
  accumulate: 1
  optimizer: muon
  shuffle_words: 0.9
  detail_weight: 1.0
  averaging: 0.15
  wer_sentences: null
kernels: native
device: cpu
seed: 1
run_dir: run
init_from: null
logger: tensorboard
processes: 1
auto:
- data.layout
- train.learning_rate
- train.checkpoint_every
- train.log_every
- train.compile
- train.accumulate
- train.optimizer
- train.shuffle_words
- train.detail_weight
- train.averaging
corpus:
  digest: 6c1f7980474e4ba1b7630efe
  alignments: false
  clips: 12
  speakers: 1
  words: 123
  seconds: 39.29
