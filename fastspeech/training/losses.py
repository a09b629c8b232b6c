"""The acoustic model's training losses, by their keys in `metrics.jsonl`."""

from fastspeech.engine.task import Tensors
from fastspeech.model.batch import Batch
from fastspeech.model.fastspeech import AcousticModel
from fastspeech.model.losses import Losses, Spectra, detail_loss


def acoustic_losses(
    model: AcousticModel, batch: Batch, detail_weight: float
) -> tuple[Losses, Spectra]:
    """Return the model's own losses with the detail loss in their total, and its spectra."""
    losses, spectra = model.losses(batch)
    if not detail_weight:
        return losses, spectra
    detail = detail_loss(spectra, batch.frames.packing.mask, batch.counts().frames)
    return Losses(losses.total + detail_weight * detail, losses.terms), spectra


def by_metric_name(losses: Losses) -> Tensors:
    """Return the total as `loss`, and each term as `<name>_loss`."""
    return {"loss": losses.total, **{f"{name}_loss": term for name, term in losses.terms.items()}}
