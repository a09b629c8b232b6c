"""Tones, stress marks and minus signs reach the phones, or the user is told."""

from pathlib import Path

import numpy as np
import pytest

from fastspeech import Voice
from fastspeech.common.languages import family
from fastspeech.text import split_words, transcribe
from fastspeech.text.g2p import espeak
from fastspeech.text.g2p.ipa_chart import nearest_phone
from fastspeech.text.g2p.tones import truncate_tone

# Syllables that differ only in their tones, for each of eSpeak NG's voices that has tones.
TONES = {
    "cmn": ["妈 麻 马 骂 吗", "shu1 shu2 shu3 shu4 shu5", "tāng táng tǎng tàng"],
    "yue": ["詩 史 試 時 市 事", "si1 si2 si3 si4 si5 si6"],
    "hak": ["si1 si2 si3 si4 si5 si6"],
    "vi": ["ma má mà mả mã mạ"],
    "th": ["มา ม่า ม้า ม๊า ม๋า"],
    "my": ["မာ မား မာ့"],
    "shn": ["မႃ မႃႇ မႃႈ မႃး မႃႉ မႃႊ"],
    "pa": ["ਘੋੜਾ ਕੋੜਾ ਕੋੜ੍ਹਾ"],
}
# Written by 7686381, which had one symbol for the first and fourth tones. Never rewrite it.
RELEASED = Path(__file__).with_name("mandarin")


def word_symbols(words, language):
    phones = transcribe(words, language).phones
    return "".join(p.text for p in phones if p.word >= 0).replace("ˌ", "")


def said(text, language):
    words, unspoken = split_words(text, language)
    assert not unspoken
    return word_symbols(words, language)


def test_no_language_drops_a_minus_sign_in_silence():
    spoken = 0
    for language in espeak._voices():
        for text in ("-5", "−5", "(–5)", "-$5"):
            words, unspoken = split_words(text, language)
            if "-" not in unspoken:
                unsigned, _ = split_words(text.strip("(-−–)"), language)
                assert word_symbols(words, language) != word_symbols(unsigned, language), language
        spoken += not split_words("-5", language)[1]
    assert spoken >= 90


def test_distinct_tones_stay_distinct_in_every_language():
    checked = set()
    for language, (file, _) in espeak._voices().items():
        name = Path(file.decode()).name.partition("-")[0]
        for syllables in map(str.split, TONES.get(name, ())):
            assert len({said(each, language) for each in syllables}) == len(syllables), language
            checked.add(name)
    assert checked == set(TONES)


@pytest.mark.parametrize(
    ("written", "same"),
    [
        ("he1 cha2", "喝茶"),
        ("Bei3jing1 lü4 nu:3", "北京 绿 女"),
        ("Běijīng nǐ hǎo ma", "北京 你好 吗"),
        ("Xī'ān", "西安"),
        ("1998年", "一九九八年"),
        ("105", "一百零五"),
        ("有1200年", "有一千二百年"),
        ("气温-5度", "气温负五度"),
        ("哪儿", "na3 er5"),
    ],
)
def test_mandarin_is_read_however_it_is_written(written, same):
    ours, theirs = (said(text, "cmn").replace("ˈ", "") for text in (written, same))
    assert ours == theirs


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("ru", "а́тлас", "ˈɑtɭʌs"),
        ("ru", "атла́с", "atɭˈɑs"),
        ("ru", "орга́н", "ʌrɡˈɑn"),
        ("ru", "за́мок", "zˈɑmʌk"),
        ("ru", "зáмок", "zˈɑmʌk"),  # with a Latin á
        ("ru", "его́", "jɪvˈo"),
        ("uk", "за́мок", "zˈamok"),
        ("bg", "вълна́", "vəɫnˈa"),
    ],
)
def test_a_stress_mark_moves_the_stress_and_the_vowels_follow(language, text, expected):
    assert said(text, language) == expected


@pytest.mark.parametrize(
    ("pair", "languages"), [(("bátata", "batatá"), 140), (("ба́тата", "батата́"), 20)]
)
def test_no_language_passes_over_a_stress_mark_in_silence(pair, languages, caplog):
    checked = 0
    for language in espeak._voices():
        caplog.clear()
        if family(language) == "fr" or any(split_words(word, language)[1] for word in pair):
            continue  # French accents mark no stress, and an unspoken word is reported as that
        if len({said(word, language) for word in pair}) == 1:
            notices = [f"The accent in {word!r} does not move its stress" for word in pair]
            assert any(notice in caplog.text for notice in notices), language
        checked += 1
    assert checked >= languages


def test_an_accent_that_is_only_spelling_gets_no_notice(caplog):
    for language, text in {
        "fr": "déjà été à côté",
        "en-us": "a café décor",
        "es": "también está aquí",
        "it": "perché città",
        "pt": "razoável àquilo construído",
    }.items():
        split_words(text, language)
    assert not caplog.text


def test_a_released_mandarin_voice_speaks_as_it_did_with_one_notice(caplog):
    mel = Voice.load(RELEASED / "voice.safetensors", device="cpu").speak("妈妈骂马，汤太烫。").mel
    np.testing.assert_allclose(mel, np.load(RELEASED / "mel.npy"), atol=1e-3)
    assert len(caplog.records) == 1 and "one symbol for several tones" in caplog.text


def test_a_whole_tone_starts_from_its_released_symbol():
    assert " ".join(map(truncate_tone, ("ɑ51", "ɑ35", "ɑ214", "aɜ", "ɜː"))) == "ɑ5 ɑɜ ɑ2 aɜ ɜː"
    assert nearest_phone("ɑ35", ["ɑ5", "ɑ2", "ɑɜ"]) == "ɑɜ"
    assert nearest_phone("ɑ51", ["ɑ55", "ɒ51"]) == "ɒ51"


def test_mandarin_has_the_syllables_that_espeak_ng_lacks():
    assert said("熊猫", "cmn") == said("xióngmāo", "cmn") == said("xiong2 mao1", "cmn")
    for syllable, initial in {"jiong": "tɕ", "qiong": "tɕh", "xiong": "ɕ"}.items():
        for tone in "1234":
            assert said(syllable + tone, "cmn") == initial + said(f"yong{tone}", "cmn")
