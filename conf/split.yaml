# Written by `make conf`, from the declarations in fastspeech/config.
# Cut long recordings into a corpus of clips, with segments.jsonl and report.html.
# Example: python -m fastspeech split data.path=chapter.m4a data.script=book.txt out=clips

defaults:
  - _self_
  - data: default

# Output
out: ???  # Folder for the new corpus of clips. Required.
