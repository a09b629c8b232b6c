"""One module for each command, whose `run(job)` checks its settings before any slow import.

A command that must see its arguments before Hydra does has `main(arguments)` instead.
"""
