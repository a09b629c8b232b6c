#!/usr/bin/env bash
# Install the package on the newest Python that it claims, with the newest dependencies, and there
# read each audio format, train briefly and speak: `make newest-check`.
# Python and torch come from conda-forge, whose CPU build is a fraction of the size of PyPI's.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
if ! command -v micromamba >/dev/null; then
    echo "This check needs micromamba. Install it, and put it on your PATH." >&2
    exit 1
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

version=$(grep -o 'Python :: 3\.[0-9]*' "$root/pyproject.toml" | cut -d' ' -f3 | sort -V | tail -n 1)
micromamba create --quiet --yes --prefix "$work/env" --override-channels --channel conda-forge \
    "python=$version" 'pytorch=*=cpu_generic*' pip
export PATH="$work/env/bin:$PATH" FASTSPEECH_CACHE="$work/cache" FASTSPEECH_TEST_CACHE="$work/cache"
export FASTSPEECH_DATA="$work/data"
python -m pip install --quiet --no-compile --root-user-action ignore "$root" pytest
python --version
python -m pip list --format freeze | grep -E '^(torch|av|numpy|librosa)=='

# What is deprecated today fails on the next release.
export PYTHONWARNINGS=error:::fastspeech.audio.decoding,error:::fastspeech.audio.encoding
pytest "$root/tests/audio" --quiet -p no:cacheprovider
fastspeech train precision=fp16_master experiment=smoke run_dir=run
fastspeech infer ckpt=run out=trained.wav
fastspeech infer text="It cost \$4.07." out=starter.mp3
python - <<'PYTHON'
from fastspeech.audio.io import read_recording

for name in ("trained.wav", "starter.mp3"):
    assert read_recording(name, 16_000).seconds > 1, name
PYTHON
echo "newest-check passed."
