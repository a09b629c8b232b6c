"""English words with two pronunciations, read as their sentence asks."""
