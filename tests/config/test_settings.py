from pathlib import Path

import pytest

from fastspeech import modes
from fastspeech.common import files
from fastspeech.config import DataConfig, InferConfig, ScheduleConfig, TrainConfig
from fastspeech.config.conf_files import SCHEMAS, conf_files
from fastspeech.config.settings import REQUIRED, from_values, keys, values
from fastspeech.errors import ConfigError


def test_the_files_in_conf_are_those_that_the_declarations_give():
    for name, text in conf_files().items():
        assert (files.bundled("conf") / name).read_text() == text, "Run: make conf"


@pytest.mark.parametrize("schema", SCHEMAS.values())
def test_a_string_may_stand_for_any_path(schema):
    declared = keys(schema)
    needed = {name: "a.onnx" for name, key in declared.items() if key.default == REQUIRED}
    needed |= {"ckpt": "a", "format": "mels", "out": "mels"} if "format" in declared else {}
    for name in (name for name, key in declared.items() if Path in key.types):
        as_graph = {"format": "onnx", "out": "a.onnx"} if name == "reference" and needed else {}
        config = from_values(schema, needed | as_graph | {name: "~/a b"})
        assert values(config)[name] == Path.home() / "a b"


def test_a_tilde_that_names_no_user_stays():
    assert InferConfig(out="~draft of mine.wav").out == Path("~draft of mine.wav")
    assert DataConfig(path="a string").path == Path("a string")


def test_a_string_may_stand_for_a_groups_file():
    config = TrainConfig(model="small", precision="fp16_master")
    assert (config.model.width, config.precision) == (128, modes.named("fp16_master"))
    with pytest.raises(ConfigError, match="Choose from"):
        TrainConfig(model="huge")


@pytest.mark.parametrize(
    ("schema", "key", "value", "message"),
    [
        (ScheduleConfig, "averaging", 1.5, "train.averaging must be from 0 to 1"),
        (ScheduleConfig, "max_steps", 0, "train.max_steps must be at least 1"),
        (ScheduleConfig, "clip_norm", 1e999, "train.clip_norm must be "),
        (DataConfig, "sample_rate", 8000, "from 16000 to 48000"),
        (DataConfig, "sample_rate", 96_000, "from 16000 to 48000"),
        (DataConfig, "encoding", "polish", "not a known encoding"),
        (DataConfig, "encoding", "base64", "not a known encoding"),
        (DataConfig, "url", "corpus.tar", r"data\.url"),
        (DataConfig, "url", "http://localhost/corpus.tar", r"data\.url"),  # with no checksum
    ],
)
def test_a_wrong_value_is_refused_at_once(schema, key, value, message):
    with pytest.raises(ConfigError, match=message):
        schema(**{key: value})
