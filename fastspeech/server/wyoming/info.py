"""The answer to `describe`: the voice's speakers, language and terms."""

from wyoming.info import Attribution, Info, TtsProgram, TtsVoice

from fastspeech import __version__
from fastspeech.common.languages import locale_code
from fastspeech.errors import ConfigError
from fastspeech.server.scheduler import Scheduler
from fastspeech.text import CHARACTERS

PROGRAM = "fastspeech"


def describe(scheduler: Scheduler) -> Info:
    """Return the server's description, with each speaker as a voice of its own.

    Home Assistant lets its user choose among voices, and never lists a voice's speakers.
    """
    info, language = scheduler.voice.info, _language(scheduler)
    terms = (info.author and f"By {info.author}.", info.licence and f"Licence: {info.licence}.")
    attribution = Attribution(name=" ".join(filter(None, (*terms, *info.credits))), url="")
    voices = [
        TtsVoice(
            name=speaker,
            description=f"{speaker} ({info.name})" if info.name not in (None, speaker) else speaker,
            attribution=attribution,
            installed=True,
            version=None,
            languages=[language],
        )
        for speaker in dict.fromkeys([scheduler.default_speaker, *scheduler.voice.speakers])
    ]
    program = TtsProgram(
        name=PROGRAM,
        description="Text to speech with FastSpeech",
        attribution=Attribution(name=f"The {PROGRAM} authors", url=""),
        installed=True,
        version=__version__,
        voices=voices,
        supports_synthesize_streaming=True,
    )
    return Info(tts=[program])


def _language(scheduler: Scheduler) -> str:
    if scheduler.config.wyoming_language:
        return scheduler.config.wyoming_language
    if scheduler.voice.language == CHARACTERS:
        raise ConfigError(
            f"This voice reads letters (data.language={CHARACTERS}), and Home Assistant needs "
            "its language. Set wyoming_language to that language's code, such as gl or pt_BR."
        )
    return locale_code(scheduler.voice.language)
