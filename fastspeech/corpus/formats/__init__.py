"""Readers and writers of timed text: TextGrids, labels and subtitles."""
