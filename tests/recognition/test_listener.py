import sys
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fastspeech.errors import ConfigError
from fastspeech.evaluation import Listener, word_error_rate
from fastspeech.recognition.chunks import split_at_pauses
from fastspeech.recognition.models import ENGLISH, MULTILINGUAL
from fastspeech.utils import precision
from fastspeech.voice import VoiceFile


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A Hub, and a transformers that loads nothing. Both note what they are asked for."""
    hub = SimpleNamespace(calls={}, missing=["wav2vec2.masked_spec_embed"], downloads=[])

    def snapshot_download(name, allow_patterns):
        hub.downloads.append(name)
        if name == "nobody/nothing":
            raise OSError("No such model.\nMany more lines.")
        offered = ["config.json", "pytorch_model.bin"]
        if name != "old/one":
            offered.append("model.safetensors")
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        for file in offered:
            if any(fnmatch(file, pattern) for pattern in allow_patterns):
                (tmp_path / name / file).touch()
        return tmp_path / name

    def try_to_load_from_cache(name, file):
        return str(tmp_path / name / file) if (tmp_path / name / file).exists() else None

    hub.snapshot_download, hub.try_to_load_from_cache = snapshot_download, try_to_load_from_cache
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)

    def loader(kind, make):
        def from_pretrained(name, **options):
            hub.calls[kind] = options
            assert Path(name).is_dir()  # given a name, transformers would go to the Hub
            return make(Path(name).name)

        setattr(hub, kind, SimpleNamespace(from_pretrained=from_pretrained))

    loader("AutoConfig", lambda n: SimpleNamespace(model_type="whisper" if "whisper" in n else ""))
    loader("GenerationConfig", lambda _: SimpleNamespace(lang_to_id={"<|pt|>": 1, "<|zh|>": 2}))
    extractor = SimpleNamespace(sampling_rate=16_000)
    loader("AutoProcessor", lambda _: SimpleNamespace(feature_extractor=extractor))
    for kind in ("AutoModelForCTC", "AutoModelForSpeechSeq2Seq"):
        loader(kind, lambda _: (torch.nn.Identity(), {"missing_keys": hub.missing}))
    monkeypatch.setitem(sys.modules, "transformers", hub)
    return hub


def test_english_is_heard_by_wav2vec2_loaded_without_code(hub):
    assert Listener("en-gb").name == ENGLISH
    assert hub.calls["AutoModelForCTC"]["use_safetensors"] is True
    assert [options["trust_remote_code"] for options in hub.calls.values()] == [False] * 3


@pytest.mark.parametrize(("language", "code"), [("pt-br", "pt"), ("cmn", "zh")])
def test_whisper_is_told_the_language(hub, language, code):
    listener = Listener(language)
    assert (listener.name, listener._prompt["language"]) == (MULTILINGUAL, code)


@pytest.mark.parametrize(
    ("language", "recogniser", "message"),
    [
        ("eo", "auto", "does not know this voice's language, eo"),
        ("characters", "auto", "reads characters"),
        ("characters", MULTILINGUAL, "does not know"),
        ("en-us", "./absent", "is not a folder"),
        ("de", ENGLISH, "knows only English"),
        ("en-us", "nobody/nothing", "nobody/nothing: No such model.\nCheck the name"),
        ("en-us", "old/one", "old/one: it has no safetensors weights"),
    ],
)
def test_a_recogniser_that_cannot_serve_is_refused(hub, language, recogniser, message):
    with pytest.raises(ConfigError, match=message):
        Listener(language, recogniser)


def test_a_model_is_downloaded_once_unless_that_was_interrupted(hub, tmp_path):
    Listener(), Listener()
    assert hub.downloads == [ENGLISH]
    (tmp_path / ENGLISH / "model.safetensors").unlink()
    Listener()
    assert hub.downloads == [ENGLISH] * 2


def test_speech_with_more_tokens_than_whisper_can_write_is_heard_whole(hub):
    """This Whisper writes 30 tokens for each second of sound, and pads with zeros."""

    class Inputs(dict):
        def to(self, device):
            return self

    def generate(counts, max_new_tokens, **_):
        return (
            torch.arange(min(max(counts), max_new_tokens)) < torch.tensor(counts)[:, None]
        ).long()

    def processor(batch, **_):
        return Inputs(counts=[round(30 * len(samples) / 16_000) for samples in batch])

    processor.tokenizer = SimpleNamespace(decode=lambda own, **_: "a" * int(own.sum()))
    listener, settings = Listener("pt"), SimpleNamespace(max_target_positions=448, pad_token_id=0)
    listener._processor = processor
    listener._model = SimpleNamespace(
        generate=generate, config=settings, generation_config=settings
    )
    sounds = [np.ones(16_000 * seconds, np.float32) for seconds in (29, 5)]
    counts = [text.count("a") for text in listener.hear_each(sounds, 16_000)]
    assert counts == pytest.approx([29 * 30, 5 * 30], abs=2)


def test_a_model_that_was_never_taught_to_write_is_refused(hub):
    hub.missing.append("lm_head.weight")
    with pytest.raises(ConfigError, match="no weights for lm_head"):
        Listener()


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ConfigError, match="asr extra"):
        Listener()


def test_long_audio_is_heard_whole_and_cut_in_its_pauses():
    audio = np.random.default_rng(0).uniform(0.1, 1, 50_000).astype(np.float32)
    audio[17_000:17_200] = audio[33_000:33_200] = 0
    parts = list(split_at_pauses(audio, 1000))
    assert [len(part) // 1000 for part in parts] == [17, 16, 16]
    assert np.array_equal(np.concatenate(parts), audio)
    assert parts[0][-1] == parts[1][0] == parts[1][-1] == parts[2][0] == 0


def test_a_thread_gets_the_rate_and_touches_nothing_that_training_uses(run, monkeypatch):
    voice, state = VoiceFile.load(run), torch.get_rng_state()
    monkeypatch.delattr(torch, "set_rng_state")
    monkeypatch.delattr(precision, "allow_tf32")
    listener = SimpleNamespace(hear=lambda audio, rate: "ONE TWO" if audio.any() else "")
    with ThreadPoolExecutor() as pool:
        rate = pool.submit(word_error_rate, voice, ["1, 2.", "One two three."], listener).result()
    assert rate == 1 / 5
    assert torch.get_rng_state().equal(state)
