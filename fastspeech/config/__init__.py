"""Settings as frozen dataclasses, each declared once. `None` stands for `auto`."""

from fastspeech.config.common import KERNELS, PRODUCTS
from fastspeech.config.compute import BuildConfig, ModelConfig, PrecisionConfig
from fastspeech.config.data import (
    AlignConfig,
    AuditConfig,
    DataConfig,
    PrepareConfig,
    SplitConfig,
)
from fastspeech.config.evaluation import EvaluateConfig
from fastspeech.config.export import ExportConfig
from fastspeech.config.presets import preset, preset_names
from fastspeech.config.serving import ServeConfig
from fastspeech.config.synthesis import STARTER, InferConfig
from fastspeech.config.training import ScheduleConfig, TrainConfig

__all__ = [
    "KERNELS",
    "PRODUCTS",
    "STARTER",
    "AlignConfig",
    "AuditConfig",
    "BuildConfig",
    "DataConfig",
    "EvaluateConfig",
    "ExportConfig",
    "InferConfig",
    "ModelConfig",
    "PrecisionConfig",
    "PrepareConfig",
    "ScheduleConfig",
    "ServeConfig",
    "SplitConfig",
    "TrainConfig",
    "preset",
    "preset_names",
]
