"""The speakers that a model is trained on."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fastspeech.model.interface import Speaker, SpeakerStats
from fastspeech.voice import SpeakerInfo


class SpeakerTable(nn.Module):
    """A learnt embedding and the measured statistics of each speaker, by number."""

    frame_mean: Tensor  # [speakers, channels]
    pitch: Tensor  # [speakers, 2] mean and deviation

    def __init__(self, speakers: Sequence[SpeakerInfo], width: int, channels: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(speakers), width)
        nn.init.zeros_(self.embedding.weight)
        self.register_buffer("frame_mean", torch.zeros(len(speakers), channels))
        # The voice file keeps these in its JSON, so they are real even in a model on `meta`.
        pitch = [(speaker.pitch_mean, speaker.pitch_deviation) for speaker in speakers]
        pitch_table = torch.tensor(pitch, dtype=torch.float32, device="cpu")
        self.register_buffer("pitch", pitch_table, persistent=False)

    def forward(self, numbers: Tensor) -> Speaker:
        """Look up the speakers with these `[rows]` numbers."""
        pitch = self.pitch[numbers]
        stats = SpeakerStats(self.frame_mean[numbers], pitch[:, :1], pitch[:, 1:])
        return Speaker(self.embedding(numbers), stats)


def select_stats(stats: SpeakerStats, rows: Tensor) -> SpeakerStats:
    """Gather rows of the statistics, such as a clip's row for each of its frames."""
    return SpeakerStats(*[values[rows] for values in stats])
