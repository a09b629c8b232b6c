# Written by `make conf`, from the declarations in fastspeech/config.
# Speak over HTTP: OpenAI's speech API, and a page to try the voice on.
# With wyoming_port, it speaks for Home Assistant too.
# Example: python -m fastspeech serve ckpt=runs/mine port=8000

defaults:
  - _self_
  - precision: auto  # Floating-point mode: fp32, tf32, fp16_amp, bf16_amp, fp16_master or
                     # bf16_master.

# Voice
ckpt: starter      # Voice to use: a run folder, a checkpoint, a voice file, an ONNX export, or
                   # starter (the bundled voice).
speaker: null      # Speaker for requests that name none of the voice's own. The default is the
                   # voice's first.
reference: null    # Recording of a person to speak like, of about 15 seconds. It needs no text. Use
                   # it only with their consent.
vocoder: auto      # Vocoder that makes the waveform: griffin_lim, or the path of a HiFi-GAN; auto
                   # is the voice's own renderer, if it has one.
temperature: 1.0   # How freely the melody and rhythm are sampled, from 0 to 2. With 0 they are the
                   # mean.
seed: 0            # Take to speak. Another seed gives the same text another melody.
text_format: auto  # Markup of the text when a request does not say: plain, ssml, markdown or html;
                   # auto detects it.
lexicon: null      # File of your own pronunciations, with lines such as: nginx = engine x

# Network and access
host: 127.0.0.1       # Address to listen on. With 0.0.0.0, other machines can connect.
port: 8000            # Port to listen on. With 0, the server takes any free one.
api_key: null         # Key that clients must send, in place of FASTSPEECH_API_KEY. If other
                      # machines can connect and no key is set, the server makes one; api_key=none
                      # serves with no key.
public_voices: false  # List the speakers' names to clients that send no key, as Open WebUI needs.
allow_origins: null   # Origins of the web pages that may call the API, separated by commas, such as
                      # http://localhost:5173.
allow_hosts: null     # Host names by which a reverse proxy reaches a loopback server, separated by
                      # commas.

# Home Assistant
wyoming_port: null      # Port on which to serve Home Assistant's Wyoming protocol too. The usual
                        # one is 10200.
wyoming_host: null      # Address for Wyoming, which has no key. It is 127.0.0.1 whatever host is;
                        # with 0.0.0.0, any machine that reaches this one can use the voice.
wyoming_language: null  # Language under which Home Assistant lists the voice. The default is the
                        # voice's own.

# Limits
max_characters: 4096  # Most characters of text in one request.
max_seconds: 1200.0   # Most seconds of audio for one request.
max_requests: 32      # Most requests that may be in progress or waiting at once.

# Hardware and speed
device: auto   # Device to compute on: cpu, cuda or cuda:N; auto is a GPU if there is one.
backend: auto  # What runs the voice: onnx (ONNX Runtime, on a CPU in fp32) or torch; auto is onnx
               # unless there is a GPU, or another key needs torch.
kernels: auto  # Kernels to use: native (an error if they cannot load) or reference (plain PyTorch).
threads: auto  # CPU threads for the voice; auto is one for each core, or with backend=torch one in
               # all.
