"""The speakers that a model is trained on."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fastspeech.config import ModelConfig
from fastspeech.model.interface import Speaker, SpeakerStats
from fastspeech.model.profiles import COLUMNS, ROWS
from fastspeech.voice import SpeakerInfo


class SpeakerTable(nn.Module):
    """A learnt embedding, and the measured statistics and profile, of each speaker, by number."""

    frame_mean: Tensor  # [speakers, channels]
    pitch: Tensor  # [speakers, 2] mean and deviation
    profile: Tensor | None  # [speakers, rows, columns]

    def __init__(self, speakers: Sequence[SpeakerInfo], config: ModelConfig, channels: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(speakers), config.width)
        nn.init.zeros_(self.embedding.weight)
        self.register_buffer("frame_mean", torch.zeros(len(speakers), channels))
        profile = torch.zeros(len(speakers), ROWS, COLUMNS) if config.profiles else None
        self.register_buffer("profile", profile)
        # The voice file keeps these in its JSON, so they are real even in a model on `meta`.
        pitch = [(speaker.pitch_mean, speaker.pitch_deviation) for speaker in speakers]
        pitch_table = torch.tensor(pitch, dtype=torch.float32, device="cpu")
        self.register_buffer("pitch", pitch_table, persistent=False)

    def forward(self, numbers: Tensor) -> Speaker:
        """Look up the speakers with these `[rows]` numbers."""
        pitch = self.pitch[numbers]
        stats = SpeakerStats(self.frame_mean[numbers], pitch[:, :1], pitch[:, 1:])
        profile = None if self.profile is None else self.profile[numbers]
        return Speaker(self.embedding(numbers), stats, profile)


def with_references(speakers: Speaker, references: Tensor) -> Speaker:
    """Make a clone of each speaker whose reference is not zeros: its profile, and no embedding."""
    is_clone = references[:, :1, :1] > 0  # the confidence of the first row
    embedding = torch.where(is_clone[:, 0], 0, speakers.embedding)
    return Speaker(embedding, speakers.stats, torch.where(is_clone, references, speakers.profile))


def select_stats(stats: SpeakerStats, rows: Tensor) -> SpeakerStats:
    """Gather rows of the statistics, such as a clip's row for each of its frames."""
    return SpeakerStats(*[values[rows] for values in stats])
