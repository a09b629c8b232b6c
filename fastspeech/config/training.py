"""The keys of `train`."""

from dataclasses import dataclass, field
from pathlib import Path

from fastspeech.config.common import PRODUCTS, device_key, kernels_key, precision_key
from fastspeech.config.compute import ModelConfig, PrecisionConfig
from fastspeech.config.data import DataConfig
from fastspeech.config.settings import Auto, Settings, setting


@dataclass(frozen=True, kw_only=True)
class ScheduleConfig(Settings):
    """The `train.*` keys."""

    _prefix = "train."

    max_steps: int | Auto = setting(
        None, "the length of the schedule", auto=True, least=1, synonyms=["steps", "epochs"]
    )
    max_minutes: float | None = setting(
        None, "save and stop after this long, to be resumed", least=0, on_resume="forget"
    )
    batch_frames: int | Auto = setting(
        None, "mel frames in a batch, on each process", auto=True, least=1, synonyms=["batch_size"]
    )
    learning_rate: float | Auto = setting(
        None, "at its peak", auto=True, least=1e-9, synonyms=["lr"]
    )
    weight_decay: float = setting(0.1, "on all but biases and norms", least=0)
    clip_norm: float = setting(
        1.0, "the largest norm of the gradients", least=1e-9, synonyms=["grad_clip"]
    )
    checkpoint_every: int | Auto = setting(
        None, "steps between validations and checkpoints", auto=True, least=1
    )
    log_every: int | Auto = setting(
        None, "steps between lines of metrics.jsonl", auto=True, least=1
    )
    compile: bool | Auto = setting(
        None,
        "torch.compile the step; auto is on for 20,000 steps or more on a GPU",
        auto=True,
        on_resume="machine",
    )
    cuda_graph: bool = setting(True, "on a GPU, replay the step as CUDA graphs")
    profile: bool = setting(False, "write a trace of five steps to profile.json")
    accumulate: int | Auto = setting(
        None, "batches that each process adds up for a step; 1 in a new run", auto=True, least=1
    )
    optimizer: str = setting(
        "auto",
        "adamw or muon; auto is muon for small",
        choices=("auto", "adamw", "muon"),
        on_resume="refuse",
    )
    shuffle_words: float | Auto = setting(
        None,
        "the share of clips whose words change places; auto is 0.9 under an hour",
        auto=True,
        least=0,
        most=1,
    )
    detail_weight: float | Auto = setting(
        None,
        "of the loss on the spectrum's slopes; auto is 1 for small, and otherwise 0",
        auto=True,
        least=0,
    )
    averaging: float | Auto = setting(
        None,
        "the share of the run that the voice averages; auto is 0.15 for small",
        auto=True,
        least=0,
        most=1,
        synonyms=["ema"],
    )
    wer_sentences: Path | None = setting(
        None, "a text file to speak and score at each checkpoint; needs the asr extra"
    )
    mos_sentences: Path | None = setting(
        None, "the same for the predicted opinion score; needs the mos extra"
    )
    energy_noise: float | Auto = setting(
        None,
        "the deviation of noise on each phone's energy; auto is 0.3 for under an hour of audio",
        auto=True,
        least=0,
        on_resume="refuse",
    )
    adversarial_weight: float | Auto = setting(
        None,
        "of the discriminator's verdict in the loss; 0 trains without one",
        auto=True,
        least=0,
        on_resume="refuse",
    )
    adversarial_from: int | Auto = setting(
        None, "the step after which the discriminator joins", auto=True, least=0, on_resume="refuse"
    )


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Settings):
    """Prepare a corpus if needed, train on it, and write a voice.
    Example: python train.py data.path=my_recordings precision=fp16_master run_dir=runs/mine
    """

    _takes_experiments = True

    data: DataConfig = field(default_factory=DataConfig)
    model: ModelConfig | Auto = setting(
        None,
        "small or base; model.KEY changes a size, and model.output=mel drops the renderer",
        auto=True,
        on_resume="refuse",
    )
    precision: PrecisionConfig | Auto = precision_key()
    train: ScheduleConfig = field(default_factory=ScheduleConfig)
    kernels: str = kernels_key()
    device: str = device_key()
    seed: int = setting(1234, "for weights, batches and dropout", least=0, most=2**63 - 1)
    run_dir: Path | Auto = setting(
        None,
        "runs/<date-time>; a folder that holds a run resumes it, with its settings",
        auto=True,
        on_resume="forget",
        synonyms=["out", "output_dir", "resume"],
    )
    init_from: Path | None = setting(
        None,
        "a voice, checkpoint or run folder to fine-tune, or starter",
        on_resume="ignore",
        synonyms=["ckpt", "finetune", "pretrained"],
    )
    logger: str = setting(
        "tensorboard",
        "wandb or mlflow logs there as well; each needs its extra",
        choices=("tensorboard", "wandb", "mlflow"),
    )
    products: str = setting(
        "auto",
        "who multiplies a CPU's large matrices, native or torch; a run keeps its choice",
        choices=PRODUCTS,
    )
