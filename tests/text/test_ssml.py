import random

import pytest

from fastspeech.errors import TextError
from fastspeech.text import Style, transcribe

from .helpers import sentences, spoken


def say_as(kind, text, more=""):
    return f'<say-as interpret-as="{kind}" {more}>{text}</say-as>'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tom & Jerry <3 <jo@a.org> x<y", "Tom and Jerry less than three jo at A dot org x y."),
        ("Tom & Jerry <emphasis>&amp;</emphasis> co", "Tom and Jerry and co."),
        ('\n<?xml version="1.0"?><speak xml:lang="en">Hi<!-- no --></speak>', "Hi."),
        ("<speak>\n one\n <emphasis>\n two\n </emphasis>\n</speak>", "one two."),
        ("<s>One</s><s>two</s><p>three</p>four", "One. two. three. four."),
        (
            "<emphasis>Dr.</emphasis> <emphasis>Lee</emphasis>'s<emphasis>cat</emphasis>",
            "doctor Lee's cat.",
        ),
        ('the <sub alias="World 3">W3</sub>\'s site', "the World three's site."),
        (say_as("characters", "ab1"), "A B one."),
        (say_as("cardinal", "1962"), "one thousand nine hundred sixty-two."),
        ("May " + say_as("digits", "12"), "May one two."),
        (say_as("ordinal", "3"), "third."),
        (say_as("date", "1.2.2003", 'format="dmy"'), "February first, two thousand three."),
        (say_as("telephone", "12-34"), "one two, three four."),
        (say_as("time", "7:00"), "seven o'clock."),
    ],
)
def test_markup_is_read(text, expected, caplog):
    assert spoken(text) == expected
    assert not caplog.text


def test_say_as_works_in_other_languages():
    assert spoken(say_as("ordinal", "3") + say_as("digits", "12"), "de") == "dritte 1 2."


@pytest.mark.parametrize(
    ("attribute", "style"),
    [
        ('rate="50%"', Style(rate=0.5)),
        ('rate="+25%"', Style(rate=1.25)),
        ('rate="x-slow"', Style(rate=0.5)),
        ('pitch="-2st"', Style(pitch=-2)),
        ('pitch="+100Hz"', Style(pitch=12)),
        ('pitch="50Hz"', Style(pitch=-12)),
        ('pitch="-50%"', Style(pitch=-12)),
        ('range="0%"', Style(pitch_range=0)),
        ('volume="-6dB"', Style(energy=-6)),
    ],
)
def test_prosody_reaches_its_words_alone(attribute, style):
    [words] = sentences(f"a <prosody {attribute}>$2</prosody>, b")
    assert [word.style for word in words] == [Style(), style, style, Style()]


def test_nested_changes_add_up():
    [[word]] = sentences('<prosody pitch="+2st" rate="2"><emphasis>a</emphasis></prosody>')
    assert word.style == Style(1.7, 3.5, 1, 2.5, prominent=True)


@pytest.mark.parametrize("given", ['ph="təˈmɑːtoʊ"', 'alphabet="arpabet" ph="T AH0 M AA1 T OW0"'])
def test_phoneme_gives_a_word_its_sounds(given):
    [words] = sentences(f"a <phoneme {given}>tomato</phoneme> too")
    phones = [p for p in transcribe(words, "en-us").phones if p.word == 1]
    assert [p.text for p in phones] == ["t", "ə", "m", "ˈɑː", "t", "oʊ"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("a <whisper>b</whisper> <whisper>c</whisper>", "<whisper>"),
        ('a <prosody contour="x">b</prosody> c', "contour"),
        (f"a {say_as('runes', 'b')} c", "runes"),
    ],
)
def test_what_is_not_supported_is_spoken_with_one_notice(text, named, caplog):
    assert spoken(text) == "a b c."
    assert caplog.text.count(named) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<speak>é\n é<s>a</speak>", "line 2, column 9: <s> is not closed"),
        ("<speak>a & b</speak>", "line 1, column 11: .*&amp;"),
        ("a <break time=1s/>", "line 1, column 15: "),
        ('é <break time="soon"/>', 'line 1, column 3: time="soon"'),
        ('<break time="9999s"/>', "up to 300s"),
        ('<prosody rate="0">a</prosody>', "x-slow"),
        ("<speak><sub>a</sub></speak>", "needs alias"),
        ('<phoneme ph="!">a</phoneme>', "cannot be read"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><speak>&b;</speak>', "column 14: entity declarations"),
        ('<!DOCTYPE speak SYSTEM "a.dtd"><speak>&b;</speak>', "&b; is not defined"),
        ("<speak><break/></speak>", "Nothing to speak"),
    ],
)
def test_bad_markup_is_an_error_with_its_position(text, message):
    with pytest.raises(TextError, match=message):
        sentences(text)


@pytest.mark.parametrize("language", ["en-us", "de", "fr", "cmn", "characters"])
def test_any_text_gives_phones_or_a_clear_error(language):
    rng = random.Random(0)
    pieces = [*"0112 ..,:/-$%'<&½AIVé日\u0301\n", "th", "May ", "<break/>", say_as("ordinal", "2")]
    read = 0
    for _ in range(150):
        try:
            found = sentences("".join(rng.choices(pieces, k=10)), language)
        except TextError as error:
            assert str(error).startswith(("SSML", "Nothing to speak"))
            continue
        for words in found:
            owners = {phone.word for phone in transcribe(words, language).phones}
            assert owners == set(range(-1, len(words)))
        read += 1
    assert read >= 100
