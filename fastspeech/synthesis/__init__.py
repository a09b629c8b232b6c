"""From text to speech, with a trained voice."""

from fastspeech.synthesis.plan import Plan
from fastspeech.synthesis.speech import Speech
from fastspeech.synthesis.voice import Voice, read_voice
