# Written by `make conf`, from the declarations in fastspeech/config.
# Speak over HTTP: OpenAI's speech API, and a page to try the voice on.
# Example: python -m fastspeech serve ckpt=runs/mine port=8000

defaults:
  - _self_
  - precision: auto  # fp32, tf32, fp16_amp, bf16_amp, fp16_master or bf16_master

ckpt: starter         # a run folder, a checkpoint or a voice file; starter is the bundled voice
host: 127.0.0.1       # 0.0.0.0 lets other machines connect
port: 8000            # 0 takes any free one
api_key: null         # a key that clients must send; or set FASTSPEECH_API_KEY. One is made if other machines can connect, unless this is none
max_characters: 4096  # the longest text of a request
max_seconds: 1200.0   # the longest audio of a request
max_requests: 32      # how many may be in progress or waiting
speaker: null         # who speaks when a request names none of the speakers
text_format: auto     # plain, ssml or markdown, when a request does not say
lexicon: null         # a file of lines such as: nginx = engine x
vocoder: auto         # the voice's renderer if it has one; griffin_lim; or a HiFi-GAN's path
kernels: auto         # native (fail if they cannot load) or reference (plain PyTorch)
device: auto          # cpu, cuda or cuda:N
threads: 1            # for the voice on a CPU; more pay only on idle cores
allow_origins: null   # web pages that may call the API, with commas between: http://localhost:5173
allow_hosts: null     # names by which a reverse proxy reaches a loopback server, with commas between
