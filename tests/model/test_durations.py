import pytest
import torch

from fastspeech import ops
from fastspeech.model.batch import Frames
from fastspeech.model.durations import Timeline, round_durations
from fastspeech.model.interface import NO_BREAK


def rounded(predicted, minimum, pace, rate=None):
    return round_durations(predicted.double(), minimum, torch.tensor([float(pace)]), rate)


def rounded_by_a_loop(predicted, minimum, pace):
    """Hold each phone that falls under its minimum, and scale the others again."""
    predicted = predicted.maximum(minimum)
    total, held, scaled = predicted.sum() / pace, predicted == 0, minimum.double()
    while not held.all():
        scale = (total - minimum[held].sum()) / predicted[~held].sum()
        scaled = torch.where(held, minimum, predicted * scale)
        if not (scaled < minimum).any():
            break
        held |= scaled < minimum
    ends = (scaled.maximum(minimum).cumsum(0) + 0.5 + 1e-9).floor()
    return ends.diff(prepend=ends.new_zeros(1)).long()


def test_rounding_without_a_loop_gives_what_a_loop_does():
    for seed, pace in enumerate(torch.logspace(-2, 2, 200, base=2).tolist()):
        minimum = torch.cat([torch.ones(1), torch.rand(seed % 40) < 0.8]).long()
        predicted = (3 * torch.randn(len(minimum), dtype=torch.float64) + 2).clamp(min=0)
        assert rounded(predicted, minimum, pace).equal(rounded_by_a_loop(predicted, minimum, pace))


@pytest.mark.parametrize("pace", [0.5, 0.8, 1.3, 2])
def test_pace_is_met_though_short_phones_cannot_shrink(pace):
    predicted, minimum = torch.tensor([0.3, 1.2, 9.4, 1.0, 6.6] * 6), torch.ones(30).long()
    durations = rounded(predicted, minimum, pace)
    assert abs(durations.sum() - rounded(predicted, minimum, 1).sum() / pace) <= 1
    assert durations.min() >= 1


def test_a_pace_that_cannot_be_met_keeps_a_frame_for_each_sound():
    minimum = torch.tensor([0, 1, 1, 1, 0])
    assert rounded(torch.tensor([0, 1, 2, 1, 1.0]), minimum, 4).equal(minimum)


@pytest.mark.parametrize("pace", [1, 1.3])
@pytest.mark.parametrize("factor", [0.37, 1.9])
def test_each_run_at_a_rate_is_fitted_alone_and_moves_no_other_phone(pace, factor):
    predicted, minimum, rate = torch.rand(40) * 12, torch.ones(40).long(), torch.ones(40).double()
    rate[11:16], rate[16:22], rate[30:35] = factor, 0.8, factor
    usual, changed = rounded(predicted, minimum, pace), rounded(predicted, minimum, pace, rate)
    assert changed[rate == 1].equal(usual[rate == 1])
    for run in (slice(11, 16), slice(16, 22), slice(30, 35)):
        assert abs(changed[run].sum() - usual[run].sum() / rate[run][0]) <= 0.5


def test_frames_repeat_their_phones():
    frames = Frames.of(torch.tensor([2, 0, 1, 0, 3, 0]), ops.Packing.of([3, 1]))
    assert frames.packing.sizes == (3, 3)
    assert frames.phone.tolist() == [0, 0, 2, 3, 4, 4, 4, 5]
    assert frames.offset.tolist() == [0, 1, 0, 0, 0, 1, 2, 0]


def less_ten(rows, mask):
    return rows - 10 * mask[:, None]


def test_a_silent_frame_copies_the_nearest_of_its_phone():
    frames, padding = torch.tensor([[1.0], [2], [3]]), torch.tensor([[2, 1], [0, 2], [0, 1]])
    found = Timeline.of(torch.tensor([2, 0, 1]), padding).apply(frames, less_ten)
    assert found[:, 0].tolist() == [-9, -9, 1, 2, -8, -10, -10, 3, -7]


def test_a_break_replaces_its_pause_and_copies_the_sound_on_each_side():
    frames, padding = torch.arange(1.0, 6)[:, None], torch.tensor([[0, 0], [0, 7], [0, 0]])
    timeline = Timeline.of(torch.tensor([2, 2, 1]), padding, torch.tensor([NO_BREAK, 4, NO_BREAK]))
    assert timeline.apply(frames, less_ten)[:, 0].tolist() == [1, 2, -8, -8, -5, -5, 5]
    assert timeline.lengths.tolist() == [2, 4, 1]
