"""Measuring loudness as ITU-R BS.1770 defines it."""

import numpy as np

_BLOCK_SECONDS = 0.4
_STEP_SECONDS = 0.1
_OFFSET = -0.691  # so that the weighting leaves a tone of 997 Hz as it is
SILENT_LUFS = -70.0  # the absolute gate
_RELATIVE_GATE = 0.1  # of the mean power
# The standard's shelf and high-pass filters, as the numerator and denominator of each at 48 kHz.
_FILTER_RATE = 48_000
_FILTERS = (
    ((1.53512486, -2.69169619, 1.19839281), (1.0, -1.69065929, 0.73248077)),
    ((1.0, -2.0, 1.0), (1.0, -1.99004745, 0.99007225)),
)


def integrated_loudness(audio: np.ndarray, sample_rate: int) -> float:
    """Return the gated loudness of mono audio in LUFS, or `SILENT_LUFS` if none of it counts."""
    hertz = np.fft.rfftfreq(len(audio), 1 / sample_rate).clip(max=_FILTER_RATE / 2)
    z = np.exp(2j * np.pi * hertz / _FILTER_RATE)
    response = np.prod([np.polyval(b, z) / np.polyval(a, z) for b, a in _FILTERS], axis=0)
    energy = np.cumsum(np.fft.irfft(np.fft.rfft(audio) * response, len(audio)) ** 2)
    block, step = round(_BLOCK_SECONDS * sample_rate), round(_STEP_SECONDS * sample_rate)
    powers = (energy[block::step] - energy[:-block:step]) / block
    powers = powers[powers > 10 ** ((SILENT_LUFS - _OFFSET) / 10)]
    if not len(powers):
        return SILENT_LUFS
    return _OFFSET + 10 * float(np.log10(powers[powers > _RELATIVE_GATE * powers.mean()].mean()))
