# Written by `make conf`, from the declarations in fastspeech/config.
# Check a corpus for problems, and write clips.jsonl and report.html.
# Example: python -m fastspeech audit data.path=my_recordings out=audit

defaults:
  - _self_
  - data: default

# Output
out: ???  # Folder for the report, outside the corpus. Required.
