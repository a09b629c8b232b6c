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
from fastspeech.common.extras import needs_extra
from fastspeech.common.languages import family
from fastspeech.errors import ConfigError, FastSpeechError
from fastspeech.recognition.rng import PrivateGenerator
from fastspeech.text import CHARACTERS

log = logging.getLogger(__name__)

ENGLISH, MULTILINGUAL = "facebook/wav2vec2-base-960h", "openai/whisper-base"
_WHISPER_CODES = {"cmn": "zh", "nb": "no", "jv": "jw"}  # where they are not eSpeak NG's
# Whisper drops all past 30 s, and in some scripts it runs out of tokens before then.
_LONGEST_SECONDS = 20.0
_SHORTEST_SECONDS = 0.1  # less is padded
_PAUSE_SECONDS = 0.1  # the window in which a cut must be quiet
_PROMPT_TOKENS = 4
_MIN_SECONDS_TO_SPLIT = 4.0  # with less, running out of tokens is only repetition
_MODEL_FILES = ["*.json", "*.txt", "model.safetensors", "model-*.safetensors"]
_DEFAULT_KEY = "recogniser"


class Listener:
    """A pretrained speech recogniser for one language."""

    def __init__(
        self,
        language: str = "en-us",
        recogniser: str = "auto",
        device: str | torch.device = "cpu",
        key: str = _DEFAULT_KEY,
    ) -> None:
        """Load `recogniser`: a model's name on Hugging Face, its folder, or `auto`.

        Errors name `key` as the setting to change. transformers patches torch while it loads, so
        make a listener before starting other threads.
        """
        self.name, self._device = _choose_model(language, recogniser, key), device
        transformers = _import_transformers()
        # transformers warns of things that are in order, such as wav2vec2's unused mask.
        with _explain_load_errors(self.name, key), notices.silenced("transformers"):
            source = _model_folder(self.name, key)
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
            # Missing weights would be left random. Only training uses wav2vec2's mask.
            if lacking := sorted(k for k in found["missing_keys"] if "masked_spec" not in k):
                raise ValueError(f"it has no weights for {lacking[0]}")
        self._model = model.float().eval().to(device)

    @torch.inference_mode()
    def hear(self, audio: np.ndarray, sample_rate: int) -> str:
        """Transcribe audio of any length. Any thread may call this."""
        import soxr

        samples = soxr.resample(audio, sample_rate, self._rate)
        heard = (self._transcribe([chunk])[0] for chunk in split_at_pauses(samples, self._rate))
        return " ".join(heard).strip()

    @torch.inference_mode()
    def hear_each(self, batch: Sequence[np.ndarray], sample_rate: int) -> list[str]:
        """Transcribe clips of under 30 s each. Whisper is faster on several at once."""
        import soxr

        batch = [soxr.resample(audio, sample_rate, self._rate) for audio in batch]
        if self._is_whisper:
            return self._transcribe(batch)
        return [self.hear(samples, self._rate) for samples in batch]

    def _transcribe(self, batch: list[np.ndarray]) -> list[str]:
        options = {"return_attention_mask": True} if self._is_whisper else {}
        inputs = self._processor(batch, sampling_rate=self._rate, return_tensors="pt", **options)
        inputs, tokenizer = inputs.to(self._device), self._processor.tokenizer
        if not self._is_whisper:
            with PrivateGenerator():  # wav2vec2 draws a number for each layer, even in eval mode
                logits = self._model(**inputs).logits
            return [str(tokenizer.decode(row.argmax(dim=-1))) for row in logits]
        max_tokens = self._model.config.max_target_positions - _PROMPT_TOKENS
        with notices.silenced("transformers"):
            tokens = self._model.generate(**inputs, **self._prompt, max_new_tokens=max_tokens)
            texts = [tokenizer.decode(row, skip_special_tokens=True) for row in tokens]
        counts = (tokens != self._model.generation_config.pad_token_id).sum(dim=1).tolist()
        return [
            str(text).strip()
            if count < max_tokens - 1
            else self._transcribe_in_parts(samples, str(text).strip())
            for samples, text, count in zip(batch, texts, counts, strict=True)
        ]

    def _transcribe_in_parts(self, samples: np.ndarray, cut_short: str) -> str:
        """Split and transcribe again a clip that had more tokens than Whisper can write."""
        if (seconds := len(samples) / self._rate) < _MIN_SECONDS_TO_SPLIT:
            log.warning(f"{self.name} reached its limit of tokens, usually by repeating itself.")
            return cut_short
        return " ".join(
            self._transcribe(list(split_at_pauses(samples, self._rate, 0.75 * seconds)))
        )


def split_at_pauses(
    samples: np.ndarray, rate: int, seconds: float = _LONGEST_SECONDS
) -> Iterator[np.ndarray]:
    """Yield chunks of at most `seconds`, cut where the audio is quietest."""
    longest, pause = int(seconds * rate), int(_PAUSE_SECONDS * rate)
    while len(samples) > longest:
        energy = np.cumsum(np.square(samples[longest // 2 : longest], dtype=np.float64))
        cut = longest // 2 + int((energy[pause:] - energy[:-pause]).argmin()) + pause // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield np.pad(samples, (0, max(int(_SHORTEST_SECONDS * rate) - len(samples), 0)))


def _remedy(key: str) -> str:
    or_none = ", or to none for the other scores alone" if key == _DEFAULT_KEY else ""
    return f"Set {key}= to a model that knows it{or_none}."


def _choose_model(language: str, recogniser: str, key: str) -> str:
    """Return the model's name, resolving `auto`. Refuse a choice that cannot fit the language."""
    english = family(language) == "en"
    if recogniser == ENGLISH and not english and language != CHARACTERS:
        raise ConfigError(f"{ENGLISH} knows only English, and not {language}. {_remedy(key)}")
    if recogniser != "auto":
        return recogniser
    if language == CHARACTERS:
        raise ConfigError(
            f"This voice reads characters, so its language is unknown. {_remedy(key)}"
        )
    return ENGLISH if english else MULTILINGUAL


def _model_folder(name: str, key: str) -> str:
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
        if not (isinstance(cached, str) and _is_downloaded(path := Path(cached).parent)):
            path = Path(snapshot_download(name, allow_patterns=_MODEL_FILES))
    if not any(path.glob("*.safetensors")):
        raise FileNotFoundError("it has no safetensors weights, and pickled ones could run code")
    return str(path)


def _is_downloaded(folder: Path) -> bool:
    """Return whether all the weights are in `folder`. A download fetches them last."""
    parts = [path.stem for path in folder.glob("model*.safetensors")]
    return "model" in parts or any(part.endswith(f"-of-{len(parts):05}") for part in parts)


def _whisper_prompt(name: str, settings: Any, language: str, key: str) -> dict[str, str]:
    """Return the options that tell Whisper the language. Left to guess, Whisper may translate."""
    code = _WHISPER_CODES.get(family(language), family(language))
    if not getattr(settings, "is_multilingual", True):
        if code == "en":
            return {}
    elif f"<|{code}|>" in settings.lang_to_id:
        return {"language": code, "task": "transcribe"}
    raise ConfigError(f"{name} does not know this voice's language, {language}. {_remedy(key)}")


def _import_transformers() -> Any:
    move_unwritable_caches()
    try:
        import transformers
    except ImportError as error:
        raise ConfigError(needs_extra("The recogniser", "asr", "transformers")) from error
    return transformers


@contextmanager
def _explain_load_errors(name: str, key: str) -> Iterator[None]:
    """Turn any failure to load the model into a `ConfigError` with a remedy."""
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
