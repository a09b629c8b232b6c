# Written by `make conf`, from the declarations in fastspeech/config.
# Prepare a corpus if needed, train on it, and write a voice.
# Example: python train.py data.path=my_recordings precision=fp16_master run_dir=runs/mine

defaults:
  - _self_
  - data: default
  - model: auto       # Size of the model, small, medium or base. model.KEY changes one setting, and
                      # model.output=mel predicts only a spectrogram.
  - precision: auto   # Floating-point mode: fp32, tf32, fp16_amp, bf16_amp, fp16_master or
                      # bf16_master.
  - experiment: null  # File of settings to start from, in conf/experiment, such as smoke or
                      # ljspeech.

# Run
run_dir: auto    # Folder of the run; auto is runs/<date-time>. If the folder already holds a run,
                 # that run resumes with its own settings.
init_from: auto  # Voice to fine-tune: a run folder, a checkpoint, a voice file, or starter for the
                 # bundled voice. With null a voice is trained from scratch; auto is the starter if
                 # it fits.
seed: 1234       # Random seed for the initial weights, the batches and dropout.

# Checkpoints and logs
logger: tensorboard  # Service that gets the metrics: tensorboard, or also wandb or mlflow, each of
                     # which needs its extra.

# Hardware and speed
device: auto    # Device to compute on: cpu, cuda or cuda:N; auto is a GPU if there is one.
kernels: auto   # Kernels to use: native (an error if they cannot load) or reference (plain
                # PyTorch).
products: auto  # Backend for large matrix products on a CPU, native or torch. A run keeps the one
                # that it started with.

voice:
  # Voice
  name: null     # Name of the voice, and of the speaker of recordings that name none.
  author: null   # Person or organisation that made the voice.
  licence: null  # Terms on which others may use the voice, such as CC-BY-4.0.

train:
  # Schedule
  max_steps: auto     # Number of optimizer steps in the whole run; auto chooses it from the corpus,
                      # the model and the device.
  max_minutes: null   # Save a checkpoint and stop after this many minutes. The run can then be
                      # resumed.
  batch_frames: auto  # Mel frames in one batch, on each process.
  accumulate: auto    # Batches whose gradients each process adds up for one step; auto is 1 in a
                      # new run.

  # Optimizer
  optimizer: auto      # Optimizer to use, adamw or muon; auto is adamw for model=base, and
                       # otherwise muon.
  learning_rate: auto  # Peak learning rate, reached at the end of warm-up.
  weight_decay: 0.1    # Weight decay on all parameters but biases and norms.
  clip_norm: 1.0       # Largest norm of the gradients. A larger one is scaled down to it.
  averaging: auto      # Share of the run over which the saved voice averages its weights; auto is 0
                       # for model=base, and otherwise 0.15.

  # Losses and augmentation
  detail_weight: auto       # Weight of the loss that keeps spectral peaks and onsets sharp; auto is
                            # 0 for model=base, and otherwise 1.
  adversarial_weight: auto  # Weight of the discriminator's loss. With 0, the run has no
                            # discriminator.
  adversarial_from: auto    # Step after which the discriminator joins the training.
  freeze_sampler: auto      # Keep the prosody sampler as it is; auto does so when fine-tuning on
                            # under half an hour, whose melodies the voice would learn by heart.
  shuffle_words: auto       # Share of clips whose words are reordered; auto is 0.9 for
                            # model.output=mel on under an hour of audio, and otherwise 0.
  energy_noise: auto        # Standard deviation of the noise added to each phone's energy; auto is
                            # 0.

  # Checkpoints and logs
  checkpoint_every: auto  # Steps between checkpoints, each of which is validated.
  log_every: auto         # Steps between the lines of metrics.jsonl.
  wer_sentences: null     # Text file whose lines each checkpoint speaks, to log their word error
                          # rate. This needs the asr extra.
  mos_sentences: null     # Text file whose lines each checkpoint speaks, to log their predicted
                          # opinion score. This needs the mos extra.

  # Hardware and speed
  compile: auto     # Compile the training step with torch.compile; auto does so on a GPU, for
                    # 20,000 batches or more.
  cuda_graph: true  # Replay the training step as CUDA graphs, on a GPU.
  profile: false    # Write a trace of five steps to profile.json.
