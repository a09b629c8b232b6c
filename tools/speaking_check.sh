#!/usr/bin/env bash
# Make the speaking-only install in a new environment, check its size, and use it with no torch and
# no compiler: `make speaking-check`.
set -euo pipefail
most_megabytes=450
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"${PYTHON:-python3}" -m venv env
empty=$(du -sk env | cut -f1)  # pip itself
unset PYTHONPATH PIP_COMPILE  # as a user's install has its compiled modules
env/bin/pip install --quiet -r "$root/requirements-speaking.txt"
env/bin/pip install --quiet --no-deps "$root"
megabytes=$((($(du -sk env | cut -f1) - empty) * 1024 / 1000000))
echo "The install takes $megabytes MB, in an environment of $((empty * 1024 / 1000000)) MB."
[ "$megabytes" -le "$most_megabytes" ]

speak() { FASTSPEECH_CACHE="$work/cache" FASTSPEECH_DATA="$work/data" PATH="$work/env/bin" "$@"; }
speak fastspeech info ckpt=starter
speak fastspeech infer text='# Prices
It cost **$4.07** on 3 May, which I read twice. Did it?' out=starter.mp3
speak fastspeech infer vocoder=griffin_lim out=sample.ogg
speak fastspeech infer --multirun text="$(head -n 9 "$root/data/demo_sentences.txt")" \
    speaker=john,kathleen 'out=${speaker}.flac'
speak fastspeech infer reference=john.flac out=clone.opus
speak python - <<'PYTHON'
import json, re, subprocess, urllib.request
from importlib.util import find_spec

assert not find_spec("torch")
with subprocess.Popen(["fastspeech", "serve", "port=0"], stderr=subprocess.PIPE, text=True) as server:
    try:
        url = next(found[0] for line in server.stderr if (found := re.search(r"http\S+/v1", line)))
        body, kind = json.dumps({"input": "Hello."}).encode(), {"Content-Type": "application/json"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        audio = direct.open(urllib.request.Request(f"{url}/audio/speech", body, kind)).read()
    finally:
        server.terminate()
assert len(audio) > 2000
PYTHON
echo "speaking-check passed."
