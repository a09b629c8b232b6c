"""A speech recogniser: Whisper, or a CTC model such as wav2vec2. Loading runs no code from it."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fastspeech.common import files, notices
from fastspeech.common.caches import move_unwritable_caches
from fastspeech.errors import ConfigError, FastSpeechError
from fastspeech.recognition.rng import OwnDraws
from fastspeech.text import CHARACTERS
from fastspeech.text.languages import family

log = logging.getLogger(__name__)

ENGLISH, MULTILINGUAL = "facebook/wav2vec2-base-960h", "openai/whisper-base"
_WHISPER_CODES = {"cmn": "zh", "nb": "no", "jv": "jw"}  # where they are not eSpeak NG's
# Whisper drops all past 30 s, and in some scripts it runs out of tokens before then.
_LONGEST_SECONDS, _SHORTEST_SECONDS, _PAUSE_SECONDS = 20.0, 0.1, 0.1
_PROMPT_TOKENS = 4
_SHORTEST_HALVED = 4.0  # seconds: with less, running out of tokens is only repetition
_FILES = ["*.json", "*.txt", "model.safetensors", "model-*.safetensors"]
_KEY = "recogniser"


class Listener:
    def __init__(
        self,
        language: str = "en-us",
        recogniser: str = "auto",
        device: str | torch.device = "cpu",
        key: str = _KEY,
    ) -> None:
        """`recogniser` is a model's name on Hugging Face, or its folder. Errors call it `key`.

        transformers patches torch while it loads, so make this before starting other threads.
        """
        self.name, self._device = _choose(language, recogniser, key), device
        transformers = _transformers()
        # It warns of things that are in order, such as wav2vec2's unused mask.
        with _loading(self.name, key), notices.silenced("transformers"):
            source = _source(self.name, key)
            config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
            self._is_whisper = config.model_type == "whisper"
            if self._is_whisper:
                settings = transformers.GenerationConfig.from_pretrained(source)
                self._prompt = _whisper_prompt(self.name, settings, language, key)
            kind = "AutoModelForSpeechSeq2Seq" if self._is_whisper else "AutoModelForCTC"
            self._processor = transformers.AutoProcessor.from_pretrained(
                source, trust_remote_code=False
            )
            self._rate = self._processor.feature_extractor.sampling_rate
            model, found = getattr(transformers, kind).from_pretrained(
                source, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
            # They would be left random. Only training uses wav2vec2's mask.
            if lacking := sorted(key for key in found["missing_keys"] if "masked_spec" not in key):
                raise ValueError(f"it has no weights for {lacking[0]}")
        self._model = model.float().eval().to(device)

    @torch.inference_mode()
    def hear(self, audio: np.ndarray, sample_rate: int) -> str:
        """All of `audio`, however long. Any thread may call this."""
        import soxr

        samples = soxr.resample(audio, sample_rate, self._rate)
        heard = (self._transcribe([piece])[0] for piece in pieces(samples, self._rate))
        return " ".join(heard).strip()

    @torch.inference_mode()
    def hear_each(self, batch: Sequence[np.ndarray], sample_rate: int) -> list[str]:
        """Of sounds under 30 s. Whisper is faster on several at once."""
        import soxr

        batch = [soxr.resample(audio, sample_rate, self._rate) for audio in batch]
        if self._is_whisper:
            return self._transcribe(batch)
        return [self.hear(samples, self._rate) for samples in batch]

    def _transcribe(self, batch: list[np.ndarray]) -> list[str]:
        more = {"return_attention_mask": True} if self._is_whisper else {}
        inputs = self._processor(batch, sampling_rate=self._rate, return_tensors="pt", **more)
        inputs, tokenizer = inputs.to(self._device), self._processor.tokenizer
        if not self._is_whisper:
            with OwnDraws():  # wav2vec2 draws a number for each layer, even when not training
                logits = self._model(**inputs).logits
            return [str(tokenizer.decode(own.argmax(dim=-1))) for own in logits]
        most = self._model.config.max_target_positions - _PROMPT_TOKENS
        with notices.silenced("transformers"):
            tokens = self._model.generate(**inputs, **self._prompt, max_new_tokens=most)
            texts = [tokenizer.decode(own, skip_special_tokens=True) for own in tokens]
        counts = (tokens != self._model.generation_config.pad_token_id).sum(dim=1).tolist()
        return [
            str(text).strip() if count < most - 1 else self._in_parts(samples, str(text).strip())
            for samples, text, count in zip(batch, texts, counts, strict=True)
        ]

    def _in_parts(self, samples: np.ndarray, cut_short: str) -> str:
        """Hear again what had more tokens than Whisper can write, as many scripts soon have."""
        if (seconds := len(samples) / self._rate) < _SHORTEST_HALVED:
            log.warning(f"{self.name} reached its limit of tokens, usually by repeating itself.")
            return cut_short
        return " ".join(self._transcribe(list(pieces(samples, self._rate, 0.75 * seconds))))


def pieces(
    samples: np.ndarray, rate: int, seconds: float = _LONGEST_SECONDS
) -> Iterator[np.ndarray]:
    """Stretches that a recogniser can take whole, cut where the audio is quietest."""
    longest, pause = int(seconds * rate), int(_PAUSE_SECONDS * rate)
    while len(samples) > longest:
        energy = np.cumsum(np.square(samples[longest // 2 : longest], dtype=np.float64))
        cut = longest // 2 + int((energy[pause:] - energy[:-pause]).argmin()) + pause // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield np.pad(samples, (0, max(int(_SHORTEST_SECONDS * rate) - len(samples), 0)))


def _or_another(key: str) -> str:
    or_none = ", or to none for the other scores alone" * (key == _KEY)
    return f"Set {key}= to a model that knows it{or_none}."


def _choose(language: str, recogniser: str, key: str) -> str:
    english = family(language) == "en"
    if recogniser == ENGLISH and not english and language != CHARACTERS:
        raise ConfigError(f"{ENGLISH} knows only English, and not {language}. {_or_another(key)}")
    if recogniser != "auto":
        return recogniser
    if language == CHARACTERS:
        raise ConfigError(
            f"This voice reads characters, so its language is unknown. {_or_another(key)}"
        )
    return ENGLISH if english else MULTILINGUAL


def _source(name: str, key: str) -> str:
    """Return the model's folder. One that was downloaded before is found with no network.

    Given a name, transformers would have the Hub convert pickled weights, in a public pull request.
    """
    path = files.as_path(name)
    if not path.is_dir():
        if path.exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
            raise ConfigError(
                f"{key}={name} is not a folder. Give a model's folder, or a name like {ENGLISH}."
            )
        from huggingface_hub import snapshot_download, try_to_load_from_cache

        cached = try_to_load_from_cache(name, "config.json")
        if not (isinstance(cached, str) and _is_whole(path := Path(cached).parent)):
            path = Path(snapshot_download(name, allow_patterns=_FILES))
    if not any(path.glob("*.safetensors")):
        raise FileNotFoundError("it has no safetensors weights, and pickled ones could run code")
    return str(path)


def _is_whole(folder: Path) -> bool:
    """A download can be interrupted, and the weights come last since they are the largest."""
    parts = [path.stem for path in folder.glob("model*.safetensors")]
    return "model" in parts or any(part.endswith(f"-of-{len(parts):05}") for part in parts)


def _whisper_prompt(name: str, settings: Any, language: str, key: str) -> dict[str, str]:
    """Left to guess the language, Whisper may translate."""
    code = _WHISPER_CODES.get(family(language), family(language))
    if not getattr(settings, "is_multilingual", True):
        if code == "en":
            return {}
    elif f"<|{code}|>" in settings.lang_to_id:
        return {"language": code, "task": "transcribe"}
    raise ConfigError(f"{name} does not know this voice's language, {language}. {_or_another(key)}")


def _transformers() -> Any:
    move_unwritable_caches()
    try:
        import transformers
    except ImportError as error:
        raise ConfigError(
            "The recogniser needs the asr extra. Run: pip install transformers"
        ) from error
    return transformers


@contextmanager
def _loading(name: str, key: str) -> Iterator[None]:
    try:
        yield
    except FastSpeechError:
        raise
    except Exception as error:  # the hub, the network and damaged files raise errors of every type
        reason = str(error).strip().partition("\n")[0][:300].rstrip(".")
        raise ConfigError(
            f"Cannot load the recogniser {name}: {reason}.\nCheck the name and the connection, or "
            f"set {key}= to the folder of a Whisper or CTC model with safetensors weights."
        ) from error
