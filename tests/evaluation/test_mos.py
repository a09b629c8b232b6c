import sys

import numpy as np
import pytest
import torch

from fastspeech import audio
from fastspeech.common import files
from fastspeech.errors import ConfigError
from fastspeech.evaluation import mos


def test_the_judge_prefers_clean_speech_and_leaves_the_process_alone(capsys):
    before = torch.get_rng_state()
    judge = mos.MosPredictor()
    assert torch.get_rng_state().equal(before) and "torchaudio" not in sys.modules
    assert not capsys.readouterr().out
    clean = audio.read_recording(files.bundled("data/demo/wavs/demo-001.ogg"), 22_050).samples
    noisy = clean + np.random.default_rng(0).normal(0, clean.std(), len(clean)).astype(np.float32)
    assert 5 > judge.score(clean / 100, 22_050) > 3.5 > 2.5 > judge.score(noisy, 22_050) > 1


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distillmos", None)
    with pytest.raises(ConfigError, match=r"mos extra.*pip install distillmos"):
        mos.MosPredictor()
