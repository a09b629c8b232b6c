"""The command line. Hydra is used here and nowhere below."""

from fastspeech.cli.entry import main
