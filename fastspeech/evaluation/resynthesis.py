"""A recording through a voice's own way to audio, which shows what that way costs."""

from pathlib import Path

import torch

from fastspeech.audio.io import limit
from fastspeech.corpus import PreparedClip, PreparedCorpus
from fastspeech.evaluation.distances import TimedAudio
from fastspeech.model.inference import choose_vocoder
from fastspeech.model.loading import load_model
from fastspeech.voice import VoiceFile


class Resynthesiser:
    """Reads a corpus's clips, and passes them through the vocoder or renderer that a voice uses."""

    def __init__(
        self, corpus: PreparedCorpus, voice: VoiceFile, vocoder: str | Path, device: torch.device
    ) -> None:
        self._corpus, self._device, self._head = corpus, device, load_model(voice).head
        filterbank = torch.from_numpy(voice.filterbank).to(device)
        self._vocoder = choose_vocoder(vocoder, self._head, filterbank)

    @torch.inference_mode()
    def __call__(self, clip: PreparedClip) -> tuple[TimedAudio, TimedAudio]:
        """Return the clip as training has it, and resynthesised."""
        from fastspeech.preparation import clip_audio

        corpus, head, (_, phones) = self._corpus, self._head, self._corpus.timings(clip)
        about = phones, corpus.settings, corpus.filterbank
        recording = TimedAudio(clip_audio(corpus, clip), *about)
        if self._vocoder:
            audio = self._vocoder(torch.tensor(recording.mel, device=self._device))
        else:
            target = torch.tensor(corpus.array(head.targets[0], clip).values, device=self._device)
            assert head.renderer
            audio = head.renderer(head.from_target(target.float().nan_to_num()))
        return recording, TimedAudio(limit(audio.cpu().numpy()), *about)
