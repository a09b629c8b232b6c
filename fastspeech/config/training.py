"""The keys of `train`."""

from dataclasses import dataclass, field
from pathlib import Path

from fastspeech.common.terminal import printable
from fastspeech.config.common import PRODUCTS, device_key, kernels_key, precision_key
from fastspeech.config.compute import ModelConfig, PrecisionConfig
from fastspeech.config.data import DataConfig
from fastspeech.config.settings import Auto, Settings, setting, values
from fastspeech.errors import ConfigError

AUTO_VOICE = Path("auto")


@dataclass(frozen=True, kw_only=True)
class VoiceConfig(Settings):
    """The `voice.*` keys, which the voice file and its exports keep."""

    _prefix = "voice."

    name: str | None = setting(
        None,
        "Name of the voice, and of the speaker of recordings that name none.",
        topic="Voice",
    )
    author: str | None = setting(None, "Person or organisation that made the voice.")
    licence: str | None = setting(
        None,
        "Terms on which others may use the voice, such as CC-BY-4.0.",
        synonyms=["license"],
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for key, text in values(self).items():
            if text is not None and not (isinstance(text, str) and printable(text) == text):
                raise ConfigError(f"{key} must be one line of printable text, not {text!r}.")
            object.__setattr__(self, key.removeprefix(self._prefix), (text or "").strip() or None)


@dataclass(frozen=True, kw_only=True)
class ScheduleConfig(Settings):
    """The `train.*` keys."""

    _prefix = "train."

    max_steps: int | Auto = setting(
        None,
        "Number of optimizer steps in the whole run; auto chooses it from the corpus, the model "
        "and the device.",
        auto=True,
        minimum=1,
        synonyms=["steps", "epochs"],
        topic="Schedule",
    )
    max_minutes: float | None = setting(
        None,
        "Save a checkpoint and stop after this many minutes. The run can then be resumed.",
        minimum=0,
        on_resume="forget",
    )
    batch_frames: int | Auto = setting(
        None,
        "Mel frames in one batch, on each process.",
        auto=True,
        minimum=1,
        synonyms=["batch_size"],
    )
    accumulate: int | Auto = setting(
        None,
        "Batches whose gradients each process adds up for one step; auto is 1 in a new run.",
        auto=True,
        minimum=1,
    )

    optimizer: str = setting(
        "auto",
        "Optimizer to use, adamw or muon; auto is adamw for model=base, and otherwise muon.",
        choices=("auto", "adamw", "muon"),
        on_resume="refuse",
        topic="Optimizer",
    )
    learning_rate: float | Auto = setting(
        None,
        "Peak learning rate, reached at the end of warm-up.",
        auto=True,
        minimum=1e-9,
        synonyms=["lr"],
    )
    weight_decay: float = setting(
        0.1, "Weight decay on all parameters but biases and norms.", minimum=0
    )
    clip_norm: float = setting(
        1.0,
        "Largest norm of the gradients. A larger one is scaled down to it.",
        minimum=1e-9,
        synonyms=["grad_clip"],
    )
    averaging: float | Auto = setting(
        None,
        "Share of the run over which the saved voice averages its weights; auto is 0 for "
        "model=base, and otherwise 0.15.",
        auto=True,
        minimum=0,
        maximum=1,
        synonyms=["ema"],
    )

    detail_weight: float | Auto = setting(
        None,
        "Weight of the loss that keeps spectral peaks and onsets sharp; auto is 0 for "
        "model=base, and otherwise 1.",
        auto=True,
        minimum=0,
        topic="Losses and augmentation",
    )
    adversarial_weight: float | Auto = setting(
        None,
        "Weight of the discriminator's loss. With 0, the run has no discriminator.",
        auto=True,
        minimum=0,
        on_resume="refuse",
    )
    adversarial_from: int | Auto = setting(
        None,
        "Step after which the discriminator joins the training.",
        auto=True,
        minimum=0,
        on_resume="refuse",
    )
    freeze_sampler: bool | Auto = setting(
        None,
        "Keep the prosody sampler as it is; auto does so when fine-tuning on under half an hour, "
        "whose melodies the voice would learn by heart.",
        auto=True,
    )
    shuffle_words: float | Auto = setting(
        None,
        "Share of clips whose words are reordered; auto is 0.9 for model.output=mel on under an "
        "hour of audio, and otherwise 0.",
        auto=True,
        minimum=0,
        maximum=1,
    )
    energy_noise: float | Auto = setting(
        None,
        "Standard deviation of the noise added to each phone's energy; auto is 0.",
        auto=True,
        minimum=0,
        on_resume="refuse",
    )

    checkpoint_every: int | Auto = setting(
        None,
        "Steps between checkpoints, each of which is validated.",
        auto=True,
        minimum=1,
        topic="Checkpoints and logs",
    )
    log_every: int | Auto = setting(
        None, "Steps between the lines of metrics.jsonl.", auto=True, minimum=1
    )
    wer_sentences: Path | None = setting(
        None,
        "Text file whose lines each checkpoint speaks, to log their word error rate. This needs "
        "the asr extra.",
    )
    mos_sentences: Path | None = setting(
        None,
        "Text file whose lines each checkpoint speaks, to log their predicted opinion score. "
        "This needs the mos extra.",
    )

    compile: bool | Auto = setting(
        None,
        "Compile the training step with torch.compile; auto does so on a GPU, for 20,000 batches "
        "or more.",
        auto=True,
        on_resume="machine",
        topic="Hardware and speed",
    )
    cuda_graph: bool = setting(True, "Replay the training step as CUDA graphs, on a GPU.")
    profile: bool = setting(False, "Write a trace of five steps to profile.json.")


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Settings):
    """Prepare a corpus if needed, train on it, and write a voice.
    Example: python train.py data.path=my_recordings precision=fp16_master run_dir=runs/mine
    """

    _takes_experiments = True

    run_dir: Path | Auto = setting(
        None,
        "Folder of the run; auto is runs/<date-time>. If the folder already holds a run, that "
        "run resumes with its own settings.",
        auto=True,
        on_resume="forget",
        synonyms=["out", "output_dir", "resume"],
        topic="Run",
    )
    init_from: Path | None = setting(
        AUTO_VOICE,
        "Voice to fine-tune: a run folder, a checkpoint, a voice file, or starter for the "
        "bundled voice. With null a voice is trained from scratch; auto is the starter if it fits.",
        on_resume="ignore",
        synonyms=["ckpt", "finetune", "pretrained"],
    )
    model: ModelConfig | Auto = setting(
        None,
        "Size of the model, small, medium or base. model.KEY changes one setting, and "
        "model.output=mel predicts only a spectrogram.",
        auto=True,
        on_resume="refuse",
    )
    seed: int = setting(
        1234,
        "Random seed for the initial weights, the batches and dropout.",
        minimum=0,
        maximum=2**63 - 1,
    )
    voice: VoiceConfig = field(default_factory=VoiceConfig)
    data: DataConfig = field(default_factory=DataConfig)
    train: ScheduleConfig = field(default_factory=ScheduleConfig)

    logger: str = setting(
        "tensorboard",
        "Service that gets the metrics: tensorboard, or also wandb or mlflow, each of which "
        "needs its extra.",
        choices=("tensorboard", "wandb", "mlflow"),
        topic="Checkpoints and logs",
    )

    device: str = device_key(topic="Hardware and speed")
    precision: PrecisionConfig | Auto = precision_key()
    kernels: str = kernels_key()
    products: str = setting(
        "auto",
        "Backend for large matrix products on a CPU, native or torch. A run keeps the one that "
        "it started with.",
        choices=PRODUCTS,
    )
