# Written by `make conf`, from the declarations in fastspeech/config.
# Prepare a corpus if needed, train on it, and write a voice.
# Example: python train.py data.path=my_recordings precision=fp16_master run_dir=runs/mine

defaults:
  - _self_
  - data: default
  - model: auto       # small or base; model.KEY changes a size, and model.output=mel drops the renderer
  - precision: auto   # fp32, tf32, fp16_amp, bf16_amp, fp16_master or bf16_master
  - experiment: null  # an overlay from conf/experiment, such as smoke or ljspeech

kernels: auto        # native (fail if they cannot load) or reference (plain PyTorch)
device: auto         # cpu, cuda or cuda:N
seed: 1234           # for weights, batches and dropout
run_dir: auto        # runs/<date-time>; a folder that holds a run resumes it, with its settings
init_from: null      # a voice, checkpoint or run folder to fine-tune, or starter
logger: tensorboard  # wandb or mlflow logs there as well; each needs its extra
products: auto       # who multiplies a CPU's large matrices, native or torch; a run keeps its choice

train:
  max_steps: auto           # the length of the schedule
  max_minutes: null         # save and stop after this long, to be resumed
  batch_frames: auto        # mel frames in a batch, on each process
  learning_rate: auto       # at its peak
  weight_decay: 0.1         # on all but biases and norms
  clip_norm: 1.0            # the largest norm of the gradients
  checkpoint_every: auto    # steps between validations and checkpoints
  log_every: auto           # steps between lines of metrics.jsonl
  compile: auto             # torch.compile the step; auto is on for 20,000 steps or more on a GPU
  cuda_graph: true          # on a GPU, replay the step as CUDA graphs
  profile: false            # write a trace of five steps to profile.json
  accumulate: auto          # batches that each process adds up for a step; 1 in a new run
  optimizer: auto           # adamw or muon; auto is muon for small
  shuffle_words: auto       # the share of clips whose words change places; auto is 0.9 under an hour
  detail_weight: auto       # of the loss on the spectrum's slopes; auto is 1 for small, and otherwise 0
  averaging: auto           # the share of the run that the voice averages; auto is 0.15 for small
  wer_sentences: null       # a text file to speak and score at each checkpoint; needs the asr extra
  mos_sentences: null       # the same for the predicted opinion score; needs the mos extra
  energy_noise: auto        # the deviation of noise on each phone's energy; auto is 0.3 for under an hour of audio
  adversarial_weight: auto  # of the discriminator's verdict in the loss; 0 trains without one
  adversarial_from: auto    # the step after which the discriminator joins
