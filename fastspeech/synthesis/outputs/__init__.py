"""Writing speech to files: the audio, and its mel, timings, subtitles and picture."""
