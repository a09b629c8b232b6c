"""Heteronyms: English words whose pronunciation depends on their sentence."""
