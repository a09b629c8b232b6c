# Written by `make conf`, from the declarations in fastspeech/config.
# Check a corpus: clips.jsonl and report.html.
# Example: python -m fastspeech audit data.path=my_recordings out=audit

defaults:
  - _self_
  - data: default

out: ???  # the folder to write to, outside the corpus (required)
