"""The only readers of users' text formats: tables, scripts, subtitles, labels and TextGrids."""
