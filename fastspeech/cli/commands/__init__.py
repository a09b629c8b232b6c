"""One module for each command. Each `main` checks the arguments before any slow import."""
