"""Choosing a recogniser's model, and finding its files."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastspeech.common import files
from fastspeech.common.caches import move_unwritable_caches
from fastspeech.common.extras import needs_extra
from fastspeech.common.languages import family
from fastspeech.errors import ConfigError, FastSpeechError
from fastspeech.text import CHARACTERS

ENGLISH, MULTILINGUAL = "facebook/wav2vec2-base-960h", "openai/whisper-base"
DEFAULT_KEY = "recogniser"
PROMPT_TOKENS = 4  # of Whisper's
_WHISPER_CODES = {"cmn": "zh", "nb": "no", "jv": "jw"}  # where they are not eSpeak NG's
_MODEL_FILES = ["*.json", "*.txt", "model.safetensors", "model-*.safetensors"]


def _remedy(key: str) -> str:
    or_none = ", or to none for the other scores alone" if key == DEFAULT_KEY else ""
    return f"Set {key}= to a model that knows it{or_none}."


def choose_model(language: str, recogniser: str, key: str) -> str:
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


def model_folder(name: str, key: str) -> str:
    """Return the model's folder. One that was downloaded before is found with no network.

    Given a name, transformers would have the Hub convert pickled weights, in a public pull request.
    """
    path = files.as_path(name)
    if not path.is_dir():
        if path.exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
            raise ConfigError(
                f"{key}={name} is not a folder. Give a model's folder, or a name like {ENGLISH}."
            )
        move_unwritable_caches()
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


def whisper_prompt(
    name: str, settings: Mapping[str, Any], language: str, key: str
) -> dict[str, str]:
    """Return the options that tell Whisper the language. Left to guess, Whisper may translate."""
    code = _WHISPER_CODES.get(family(language), family(language))
    if not settings.get("is_multilingual", True):
        if code == "en":
            return {}
    elif f"<|{code}|>" in settings["lang_to_id"]:
        return {"language": code, "task": "transcribe"}
    raise ConfigError(f"{name} does not know this voice's language, {language}. {_remedy(key)}")


def import_transformers() -> Any:
    move_unwritable_caches()
    try:
        import transformers
    except ImportError as error:
        raise ConfigError(needs_extra("The recogniser", "asr", "transformers")) from error
    return transformers


@contextmanager
def explain_load_errors(name: str, key: str) -> Iterator[None]:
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
