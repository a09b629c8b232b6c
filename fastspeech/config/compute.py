"""The `model.*` and `precision.*` keys, and those of `build` and `doctor`."""

from dataclasses import dataclass, replace

from fastspeech.config.checks import at_least, below, one_of
from fastspeech.config.settings import Auto, Settings, setting
from fastspeech.errors import ConfigError

_HALF_TYPES = ("float16", "bfloat16")


@dataclass(frozen=True)
class ModelConfig:
    """The `model.*` keys: a model's sizes and its head."""

    name: str
    width: int
    encoder_blocks: int
    decoder_blocks: int
    heads: int
    head_width: int
    conv_width: int
    predictor_width: int
    dropout: float
    # The head. `auto` is what the run or `init_from` has, and otherwise source_filter.
    output: str = "auto"
    # `auto` is the same, and otherwise true except for a small source_filter model.
    attention: bool | str = "auto"
    # Whether it samples prosody and takes labels. `auto` is the same, and otherwise true.
    melody: bool | str = "auto"
    profiles: bool = False  # whether it reads a speaker's profile

    def __post_init__(self) -> None:
        for name in ("encoder_blocks", "decoder_blocks", "heads", "head_width"):
            at_least(1, f"model.{name}", getattr(self, name))
        for name in ("width", "conv_width", "predictor_width"):
            at_least(2, f"model.{name}", getattr(self, name))
        for name in ("attention", "melody"):
            if not isinstance(value := getattr(self, name), bool) and value != "auto":
                raise ConfigError(f"model.{name} must be true, false or auto, not {value}.")
        below(1, "model.dropout", self.dropout)
        if self.width % 2:
            raise ConfigError(f"model.width must be even, not {self.width}.")

    def like(self, other: "ModelConfig") -> "ModelConfig":
        """Return this with the values of `other` in place of any `auto`."""
        return replace(
            other if self.name == "auto" else self,
            output=other.output if self.output == "auto" else self.output,
            attention=other.attention if self.attention == "auto" else self.attention,
            melody=other.melody if self.melody == "auto" else self.melody,
        )


@dataclass(frozen=True)
class PrecisionConfig:
    """The `precision.*` keys: one of the modes in `conf/precision`."""

    name: str
    weights: str
    loss_scale: float | str
    autocast: str | None = None
    tf32: bool = False

    def __post_init__(self) -> None:
        one_of(("float32", *_HALF_TYPES), "precision.weights", self.weights)
        if self.autocast is not None:
            one_of(_HALF_TYPES, "precision.autocast", self.autocast)
            if self.weights != "float32":
                raise ConfigError("precision.autocast needs precision.weights=float32. Drop one.")
        if isinstance(self.loss_scale, str):
            if self.loss_scale != "dynamic":
                raise ConfigError("precision.loss_scale must be a number or 'dynamic'.")
        else:
            at_least(1, "precision.loss_scale", self.loss_scale)


@dataclass(frozen=True, kw_only=True)
class BuildConfig(Settings):
    """Build the kernels into this Python environment, for machines with no compiler.
    Example: python -m fastspeech build cuda=true
    """

    cuda: bool | Auto = setting(
        None,
        "Also build the CUDA kernels, which needs nvcc but no GPU; auto does so if nvcc is found.",
        auto=True,
        topic="Build",
    )


@dataclass(frozen=True, kw_only=True)
class DoctorConfig(Settings):
    """Report what this machine supports, and check every kernel on each device.
    It exits with 1 if a kernel cannot be built, or differs from its reference.
    Example: python -m fastspeech doctor
    """
