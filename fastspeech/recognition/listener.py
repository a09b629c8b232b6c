"""A speech recogniser: Whisper, or a CTC model such as wav2vec2. Loading runs no code from it."""

from collections.abc import Sequence

import numpy as np
import torch

from fastspeech.common import notices
from fastspeech.recognition.chunks import split_at_pauses, transcribe_in_parts
from fastspeech.recognition.models import (
    DEFAULT_KEY,
    PROMPT_TOKENS,
    choose_model,
    explain_load_errors,
    import_transformers,
    model_folder,
    whisper_prompt,
)
from fastspeech.recognition.rng import PrivateGenerator


class Listener:
    """A pretrained speech recogniser for one language."""

    def __init__(
        self,
        language: str = "en-us",
        recogniser: str = "auto",
        device: str | torch.device = "cpu",
        key: str = DEFAULT_KEY,
    ) -> None:
        """Load `recogniser`: a model's name on Hugging Face, its folder, or `auto`.

        Errors name `key` as the setting to change. transformers patches torch while it loads, so
        make a listener before starting other threads.
        """
        self.name, self._device = choose_model(language, recogniser, key), device
        transformers = import_transformers()
        # transformers warns of things that are in order, such as wav2vec2's unused mask.
        with explain_load_errors(self.name, key), notices.silenced("transformers"):
            source = model_folder(self.name, key)
            config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
            self._is_whisper = config.model_type == "whisper"
            if self._is_whisper:
                settings = transformers.GenerationConfig.from_pretrained(source)
                self._prompt = whisper_prompt(self.name, vars(settings), language, key)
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
        max_tokens = self._model.config.max_target_positions - PROMPT_TOKENS
        with notices.silenced("transformers"):
            tokens = self._model.generate(**inputs, **self._prompt, max_new_tokens=max_tokens)
            texts = [tokenizer.decode(row, skip_special_tokens=True) for row in tokens]
        counts = (tokens != self._model.generation_config.pad_token_id).sum(dim=1).tolist()
        return [
            str(text).strip()
            if count < max_tokens - 1
            else transcribe_in_parts(self._transcribe, samples, self._rate, str(text).strip())
            for samples, text, count in zip(batch, texts, counts, strict=True)
        ]
