"""How far the pronunciations of Piper's own eSpeak NG differ from ours, in each language.

python -m benchmarks.quality.piper_phones

Both read the CLDR's names of months, days, countries and languages in that language, and some
numbers. The figure is the share of code points that differ. It leaves out stress, and what the
export reads alike or nearly so: a glide's mark, a consonant's length, and a tapped or trilled r.
"""

import re
import unicodedata

from babel import Locale, localedata
from piper.phonemize_espeak import EspeakPhonemizer
from rapidfuzz.distance import Levenshtein

from benchmarks.helpers.reporting import parser_for
from fastspeech.common.languages import family
from fastspeech.export.piper.phonemes import espeak_voice, spelled
from fastspeech.text.g2p import espeak

_UNHEARD = re.compile("[ˈˌʲ ]|(?<=[b-df-hj-np-tv-xzŋɡɕɧʂ])ː")
_WORDS = 150
_NUMBERS = "1 2 3 4 5 6 7 8 9 10 12 20 35 100 1000".split()  # noqa: SIM905


def _words(language: str) -> list[str]:
    if not localedata.exists(family(language)):
        return _NUMBERS
    locale = Locale(family(language))
    dates = *locale.months["format"]["wide"].values(), *locale.days["format"]["wide"].values()
    names = sorted({*locale.territories.values(), *locale.languages.values()})
    words = " ".join([*dates, *names[:: len(names) // _WORDS + 1]]).lower().split()
    return _NUMBERS + [w for w in words if all(unicodedata.category(c)[0] in "LM" for c in w)]


def differences(languages: list[str]) -> dict[str, float]:
    """Return the share of code points that differ, for each language."""
    piper, shares = EspeakPhonemizer(), {}
    for language in languages:
        wrong = total = 0
        for word in _words(language):
            ours = "".join(spelled(p) for group in espeak.pronounce(word, language) for p in group)
            theirs = "".join(map("".join, piper.phonemize(espeak_voice(language), word)))
            ours, theirs = (_UNHEARD.sub("", each.replace("ɾ", "r")) for each in (ours, theirs))
            wrong, total = wrong + Levenshtein.distance(ours, theirs), total + len(ours)
        shares[language] = wrong / max(total, 1)
    return shares


def all_languages() -> list[str]:
    """Return a code for each of eSpeak NG's voices that can speak."""
    codes = {espeak.voice_file(code): code for code in sorted(espeak._voices(), reverse=True)}
    return sorted(code for code in codes.values() if espeak.pronounce("1 a", code))


def main() -> None:
    parser_for(__doc__).parse_args()
    for name, share in sorted(differences(all_languages()).items(), key=lambda pair: -pair[1]):
        print(f"{name}\t{share:.1%}")


if __name__ == "__main__":
    main()
