import subprocess
import sys

WITHOUT_TORCH = """
import sys
sys.modules["torch"] = None
import numpy as np
import fastspeech.server.app, fastspeech.server.process
from fastspeech.model.interface import Prediction, Rendering, Speaker, SpeakerStats
from fastspeech.synthesis import voice

class Buzzer:
    speakers = Speaker(np.zeros((3, 1)), SpeakerStats(*np.full((3, 3, 1), 90.0)))
    fingerprint = "buzzer"

    def predict(self, sentences):
        return [Prediction(None, None, None, 5 * s.min_durations, None) for s in sentences]

    def render(self, predictions, controls, low_latency=False):
        lengths = predictions[0].durations
        frames = int(lengths.sum())
        audio, mel = np.full(frames * 256, 0.1, np.float32), np.zeros((frames, 80), np.float32)
        return [Rendering(audio, mel, lengths, None, np.full(frames, 90.0))]

voice.load_backend = lambda *_: Buzzer()
starter = voice.Voice.load()
plan = starter.plan('<emphasis>Go</emphasis>.', speaker="john,kathleen")
plan.words[0].phones[0].duration *= 2
speech = starter.render(plan)
speech.save(sys.argv[1])
print(len(speech.phones), len(speech.audio) // 256)
"""


def test_all_that_is_above_the_backend_runs_without_torch(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", WITHOUT_TORCH, tmp_path / "a.wav"])
    assert output.split() == [b"2", b"15"] and len(list(tmp_path.iterdir())) == 6
