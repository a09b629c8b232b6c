import pytest

from fastspeech.audit.histograms import Histogram


@pytest.mark.parametrize(
    ("values", "ticks"),
    [
        ([1.3, 4.0, 9.7], [0, 2, 4, 6, 8, 10]),
        ([-31.0, -18.5], [-35, -30, -25, -20, -15]),
        ([95.0, 410.0], [0, 100, 200, 300, 400, 500]),
        ([3.0, 3.0], [2.4, 2.6, 2.8, 3, 3.2, 3.4, 3.6]),
    ],
)
def test_round_ticks_cover_every_value(values, ticks):
    histogram = Histogram.of("Length", "seconds", values)
    assert histogram.ticks == ticks
    assert sum(bar.count for bar in histogram.bars) == len(values)
