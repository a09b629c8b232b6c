"""Settings as frozen dataclasses, each declared once. `None` stands for `auto`."""

from fastspeech.config.compute import ModelConfig, PrecisionConfig
from fastspeech.config.data import DataConfig
from fastspeech.config.evaluation import EvaluateConfig
from fastspeech.config.presets import preset, preset_names
from fastspeech.config.serving import ServeConfig
from fastspeech.config.synthesis import STARTER, InferConfig
from fastspeech.config.training import ScheduleConfig, TrainConfig, VoiceConfig

__all__ = ["ScheduleConfig", "TrainConfig", "VoiceConfig"]
