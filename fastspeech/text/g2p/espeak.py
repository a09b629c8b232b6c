"""The pronunciation of a phrase, from the eSpeak NG library in the `espeakng-loader` wheel."""

import ctypes
import difflib
import re
import shutil
import tempfile
import threading
from functools import cache
from itertools import takewhile
from pathlib import Path

from fastspeech.errors import TextError

_NO_PLAYBACK = 2  # AUDIO_OUTPUT_SYNCHRONOUS
_DO_NOT_EXIT = 0x8000  # espeakINITIALIZE_DONT_EXIT
_UTF8 = 1  # espeakCHARS_UTF8
_PHONEME_INPUT = 0x100  # espeakPHONEMES
_MNEMONICS = ord("_") << 8  # eSpeak NG's ASCII names for phonemes, with _ between them
_IPA = _MNEMONICS | 2
_Receiver = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
_IGNORE_AUDIO = _Receiver(lambda samples, count, events: 0)
# These voices name a tone by its contour, such as 55 or 51. The IPA has only the first digit.
_WITH_CONTOURS = (b"cmn", b"chr")
_JYUTPING = re.compile(r"\b[a-z]+[1-6]\b")
# eSpeak NG's Mandarin has the phonemes of jiong, qiong and xiong, but no rule that leads to them.
_IONG = re.compile(r"\b([jqx])iong([1-5])\b")
_INITIALS = {"j": "tS;", "q": "tS;h", "x": "S;"}
_CONTOURS = ("55", "35", "214", "51", "11")  # of tones 1 to 5
_LANGUAGE_SWITCH = re.compile(r"\([A-Za-z0-9-]+\)")

_lock = threading.Lock()  # the library's state is global
_voice: bytes | None = None


class _Voice(ctypes.Structure):
    """The first fields of `espeak_VOICE`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("languages", ctypes.c_void_p),  # each is a byte of priority and a string; then a zero
        ("identifier", ctypes.c_char_p),
    )


@cache
def _library() -> tuple[ctypes.CDLL, tempfile.TemporaryDirectory[str] | None]:
    """Load eSpeak NG once. Return it, with any temporary folder that must live as long."""
    import espeakng_loader  # not needed to train on prepared features

    library = ctypes.CDLL(espeakng_loader.get_library_path())
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    library.espeak_Info.restype = ctypes.c_char_p
    library.espeak_ListVoices.restype = ctypes.POINTER(ctypes.POINTER(_Voice))
    data, folder = Path(espeakng_loader.get_data_path()), None
    if len(bytes(data)) > 120:  # it builds file names in buffers of 160 bytes
        folder = tempfile.TemporaryDirectory()
        short = Path(folder.name) / data.name
        try:
            short.symlink_to(data)
        except OSError:  # Windows lets few users make links
            shutil.copytree(data, short)
        data = short
    if library.espeak_Initialize(_NO_PLAYBACK, 0, bytes(data), _DO_NOT_EXIT) <= 0:
        raise TextError(f"eSpeak NG cannot read {data}. Reinstall espeakng-loader.")
    # Only a call to speak can turn on [[phonemes]] in a text. The setting then stays.
    library.espeak_SetSynthCallback(_IGNORE_AUDIO)
    library.espeak_Synth(b"", ctypes.c_size_t(1), 0, 1, 0, _UTF8 | _PHONEME_INPUT, None, None)
    return library, folder


def version() -> str:
    with _lock:
        return str(_library()[0].espeak_Info(None).decode())


@cache
def _voices() -> dict[str, tuple[bytes, str]]:
    """Return the file and the name of the best voice for each language code."""
    offers = []
    with _lock:
        for pointer in takewhile(bool, _library()[0].espeak_ListVoices(None)):
            voice = pointer.contents
            described = (voice.identifier, voice.name.decode())
            offers.append((0, Path(voice.identifier.decode()).name.lower(), described))
            address = voice.languages
            while priority := ctypes.string_at(address, 1)[0]:
                code = ctypes.string_at(address + 1)
                offers.append((priority, code.decode().lower(), described))
                address += len(code) + 2
    return {code: described for _, code, described in sorted(offers, reverse=True)}


def voice_file(language: str) -> bytes:
    """Return the file of eSpeak NG's voice for a language.

    Raises `TextError`, with the nearest codes, if there is none.
    """
    voices, code = _voices(), language.lower().replace("_", "-")
    if code in voices:
        return voices[code][0]
    related = [known for known in voices if known == code.partition("-")[0]]
    named = [known for known, (_, name) in voices.items() if len(code) > 2 and code in name.lower()]
    near = [*related, *sorted(named, key=len), *difflib.get_close_matches(code, voices)]
    guesses = ", ".join(f"{known} for {voices[known][1]}" for known in [*dict.fromkeys(near)][:4])
    raise TextError(
        f"eSpeak NG has no language {language!r}.{f' Near it: {guesses}.' if guesses else ''} "
        "Set data.language to one of its codes, such as en-us, or to characters to do without it."
    )


@cache
def is_mandarin(language: str) -> bool:
    return b"/cmn" in voice_file(language)


def _phonemes(phrase: str, language: str, notation: int = _IPA) -> str:
    """Return eSpeak NG's transcription of a phrase, with "_" between the phonemes of a group."""
    global _voice
    voice = voice_file(language)
    if voice.endswith(b"/yue") and _JYUTPING.search(phrase):  # which it would take for English
        voice = voice_file("yue-latn-jyutping")
    if is_mandarin(language):
        phrase = _IONG.sub(
            lambda s: f"[[{_INITIALS[s[1]]}j'ong{_CONTOURS[int(s[2]) - 1]}]]", phrase
        )
    with _lock:
        library, _ = _library()
        if voice != _voice:
            if library.espeak_SetVoiceByName(voice):
                raise TextError(f"eSpeak NG cannot load {language}. Reinstall espeakng-loader.")
            _voice = voice
        text = phrase.encode()
        cursor, clauses = ctypes.c_char_p(text), []
        while cursor.value is not None:
            clause = library.espeak_TextToPhonemes(ctypes.byref(cursor), _UTF8, notation)
            clauses.append(clause.decode(errors="ignore"))
    return " ".join(clauses)


def speak(text: str, language: str, variant: str) -> tuple[bytes, int]:
    """Return 16-bit samples of `text`, and their rate, in a voice `variant` such as f3."""
    global _voice
    voice = voice_file(language) + b"+" + variant.encode()
    data, audio = text.encode(), bytearray()

    @_Receiver
    def receiver(samples: int, count: int, events: int) -> int:
        audio.extend(ctypes.string_at(samples, 2 * count))
        return 0

    with _lock:
        library, _ = _library()
        _voice = None  # so that the next pronunciation selects its own
        library.espeak_SetVoiceByName(voice)
        library.espeak_ng_SetRandSeed(ctypes.c_long(1))  # or its noise follows the clock
        library.espeak_SetSynthCallback(receiver)
        size = ctypes.c_size_t(len(data) + 1)
        library.espeak_Synth(data, size, 0, 1, 0, _UTF8 | _PHONEME_INPUT, None, None)
        library.espeak_SetSynthCallback(_IGNORE_AUDIO)
        return bytes(audio), library.espeak_ng_GetSampleRate()


def falls_back_to_english(phrase: str, language: str) -> bool:
    """Return whether eSpeak NG switches to English for any part of the phrase."""
    return "(en)" in _phonemes(phrase, language)


def _with_whole_tones(phrase: str, language: str) -> str:
    """Return a phrase's IPA with each tone's whole contour, taken from the mnemonics."""
    ipa, named = (_phonemes(phrase, language, notation) for notation in (_IPA, _MNEMONICS))
    contours = iter(re.findall(r"(?<=[^\d_ ',])[1-5]{2,3}(?![^_ ])", named))
    return re.sub(r"(?<=[^_ ˈˌ])[\dɜ](?![^_ ])", lambda first: next(contours, first[0]), ipa)


def pronounce(phrase: str, language: str) -> list[list[str]]:
    """Return a phrase's IPA phonemes with stress marks, in eSpeak NG's groups.

    A group may be part of a word, or several words. A word in double square brackets is read as
    eSpeak NG's mnemonics.
    """
    contours = voice_file(language).rpartition(b"/")[2].startswith(_WITH_CONTOURS)
    ipa = (_with_whole_tones if contours else _phonemes)(phrase, language)
    groups = _LANGUAGE_SWITCH.sub("", ipa).split()
    return [phonemes for group in groups if (phonemes := [p for p in group.split("_") if p])]
