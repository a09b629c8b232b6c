"""The layers through which a model reads a speaker's profile, and so can speak as anyone."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fastspeech.model.profiles import COLUMNS, PROFILE_POINTS, ROWS
from fastspeech.ops import Linear, Packing

_ROW_WIDTH = 12  # of each row, in the summary of a whole profile


class ProfileReader(nn.Module):
    """Attention over a profile's sounds: from each phone, and again from each frame.

    A row's key is which sound it is. Its value is how the speaker departs from the usual one there.
    """

    usual: Tensor  # [ROWS, COLUMNS - 1] the average speaker's, which is measured and not learnt

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("usual", torch.zeros(ROWS, COLUMNS - 1))
        self.average = Linear(COLUMNS - 1, width)
        self.row = Linear(COLUMNS - 1, _ROW_WIDTH)
        self.summary = Linear(ROWS * _ROW_WIDTH, width)
        self.phone_query = Linear(width, ROWS)
        self.value = Linear(COLUMNS - 1, width)
        self.frame_query = Linear(width, ROWS)
        self.gain = nn.Parameter(torch.ones(PROFILE_POINTS))
        for layer in (self.average, self.summary, self.frame_query):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def for_phones(self, encoded: Tensor, phones: Packing, profiles: Tensor) -> Tensor:
        """Return what to add to the `[phone rows, width]` encoding. Each clip has a profile."""
        departures = self._departures(profiles)
        whole = self.average(departures[:, 0]) + self.summary(self.row(departures).flatten(1))
        attended = _attend(self.phone_query(encoded), departures, phones)
        return functional.embedding(phones.clip, whole) + self.value(attended)

    def for_frames(self, decoded: Tensor, frames: Packing, profiles: Tensor) -> Tensor:
        """Return `[frame rows, PROFILE_POINTS]` to add to the envelope itself.

        Copying carries over to unseen speakers, where layers learn the ones that they have met.
        """
        envelopes = self._departures(profiles)[:, :, :PROFILE_POINTS]
        return _attend(self.frame_query(decoded), envelopes, frames) * self.gain

    def _departures(self, profiles: Tensor) -> Tensor:
        return profiles[:, :, 1:] - profiles[:, :, :1] * self.usual


def _attend(scores: Tensor, values: Tensor, packing: Packing) -> Tensor:
    """Mix its own clip's `[clips, ROWS, channels]` values for each row, in one matrix product."""
    is_own = packing.clip[:, None] == torch.arange(values.shape[0], device=values.device)
    weights = is_own[:, :, None].to(values.dtype) * scores.to(values.dtype).softmax(dim=1)[:, None]
    return weights.flatten(1) @ values.flatten(0, 1)
