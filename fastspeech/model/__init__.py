"""The acoustic model, its parts, and the two functions that run it for speech.

Importing this package does not import torch, since code above the backend uses `interface`.
"""
