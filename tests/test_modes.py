import logging

import pytest
import torch

from fastspeech import modes
from fastspeech.config import PrecisionConfig, preset_names
from fastspeech.errors import ConfigError

ASKED = ("auto", "fp32", "tf32", "fp16_amp", "bf16_amp", "fp16_master", "bf16_master")
IN_FORCE = {
    "cpu": "fp32 fp32 fp32 fp32 fp32 fp16_master bf16_master",
    "cpu+bf16": "fp32 fp32 fp32 fp32 bf16_amp fp16_master bf16_master",
    "6.1": "fp32 fp32 fp32 fp32 fp32 fp16_master bf16_master",
    "7.0": "fp16_master fp32 fp32 fp16_amp fp32 fp16_master bf16_master",
    "7.5": "fp16_master fp32 fp32 fp16_amp fp32 fp16_master bf16_master",
    "8.0": "bf16_master fp32 tf32 fp16_amp bf16_amp fp16_master bf16_master",
    "9.0": "bf16_master fp32 tf32 fp16_amp bf16_amp fp16_master bf16_master",
}


def test_the_table_covers_every_mode():
    assert sorted(ASKED) == preset_names("precision")


@pytest.mark.parametrize("asked", ASKED)
@pytest.mark.parametrize("name", IN_FORCE)
def test_one_line_says_which_mode_is_in_force_and_why(hardware, caplog, name, asked):
    expected = IN_FORCE[name].split()[ASKED.index(asked)]
    with caplog.at_level(logging.INFO, "fastspeech"):
        mode = modes.choose(None if asked == "auto" else modes.named(asked), hardware(name))
    assert mode == modes.named(expected)
    [record] = caplog.records
    start, _, why = record.message.removeprefix("Precision: ").rstrip(".").partition(": ")
    assert start == f"asked for {asked}, using {expected}"
    assert bool(why) == (asked != expected)
    assert (record.levelno == logging.WARNING) == (asked not in ("auto", expected))
    if record.levelno == logging.WARNING and "." in name:
        assert why.endswith(name)


@pytest.mark.parametrize("name", ASKED[1:])
def test_a_mode_sets_autocast_tf32_and_the_loss_scale(hardware, name):
    precision = modes.build(modes.named(name))
    with precision.forward(hardware("9.0")):
        assert torch.is_autocast_enabled("cuda") == name.endswith("amp")
        assert (torch.get_autocast_dtype("cuda") == torch.bfloat16) == (name == "bf16_amp")
        assert torch.backends.cuda.matmul.allow_tf32 == (name == "tf32")
        assert torch.backends.cudnn.allow_tf32 == (name == "tf32")
    assert (precision.loss_scale == "dynamic") == name.startswith("fp16")


def test_contradictory_settings_are_refused():
    with pytest.raises(ConfigError, match=r"precision\.weights=float32"):
        PrecisionConfig("mine", "float16", 1.0, autocast="float16")
