"""Helpers that every package may use: files, caches, notices and the record of outputs."""
