"""Grapheme to phoneme: pronouncing words with eSpeak NG, and correcting what it gives."""
