"""One module for each command. Its `main` checks the arguments before any slow import."""
