# Written by `make conf`, from the declarations in fastspeech/config.
# Write a Praat TextGrid of words and phones for each clip.
# Example: python -m fastspeech align data.path=my_recordings out=alignments

defaults:
  - _self_
  - data: default

# Output
out: ???  # Folder for the TextGrids. Required.
