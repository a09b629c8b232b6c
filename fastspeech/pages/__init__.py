"""The shared parts of the commands' reports. Each report is one HTML file, with no script."""

from fastspeech.pages.media import audio_url, spectrogram_url
from fastspeech.pages.templates import REPORT_NAME, fill_template, write_text
