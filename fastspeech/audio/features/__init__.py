"""Frame-level features: the mel spectrogram, pitch, and the spectral envelope."""
