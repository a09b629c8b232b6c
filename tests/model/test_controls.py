import pytest
import torch

from fastspeech.model import Controls, FastSpeech, Phones
from fastspeech.model.controls import whole_frames


@pytest.mark.parametrize("pace", [0.5, 0.8, 1.3, 2])
def test_pace_is_met_though_short_phones_cannot_shrink(pace):
    wanted, least = torch.tensor([0.3, 1.2, 9.4, 1.0, 6.6] * 6).double(), torch.ones(30).long()
    durations = whole_frames(wanted, least, pace)
    assert abs(durations.sum() - whole_frames(wanted, least, 1).sum() / pace) <= 1
    assert durations.min() >= 1


def test_a_pace_that_cannot_be_met_keeps_a_frame_for_each_sound():
    least = torch.tensor([0, 1, 1, 1, 0])
    assert whole_frames(torch.tensor([0, 1, 2, 1, 1.0]).double(), least, 4).equal(least)


@pytest.mark.parametrize("pace", [1, 1.3])
@pytest.mark.parametrize("factor", [0.37, 1.9])
def test_a_rate_on_some_phones_moves_no_other(pace, factor):
    wanted, least, rate = torch.rand(40).double() * 12, torch.ones(40).long(), torch.ones(40)
    rate[11:16] = factor
    usual, changed = whole_frames(wanted, least, pace), whole_frames(wanted, least, pace, rate)
    assert changed[rate == 1].equal(usual[rate == 1])
    assert abs(changed[11:16].sum() - usual[11:16].sum() / factor) <= 0.5


def test_pitch_is_scaled_and_shifted_and_energy_shifted():
    controls = Controls(*torch.tensor([[1.0], [0.5], [2.0], [-1.0]]))
    assert controls.apply(torch.tensor([[3.0, 4.0]])).tolist() == [[6.5, 3.0]]


def test_a_blend_speaks_as_the_mean_of_its_speakers(tiny_model):
    model, codes = FastSpeech(tiny_model, 3, 3, 80).eval(), torch.randint(3, (9, 3))
    weight = model.speaker.weight.detach().normal_()
    weight[2] = (weight[0] + weight[1]) / 2

    def mel(speaker, **given):
        phones = Phones.of([codes], [speaker])
        return model.infer(phones, phones.packing.mask.long(), **given)[0][0]

    torch.testing.assert_close(mel(0, speakers=model.blend([0, 1])[None]), mel(2))
    raised = Controls(torch.ones(10), torch.ones(10), torch.ones(10), torch.zeros(10))
    assert (mel(2, controls=raised) - mel(2)).abs().max() > 0.01
