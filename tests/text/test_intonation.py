"""The labels that a text asks for. `tests/export/test_endings.py` has many more endings."""

import pytest

from fastspeech.text import transcribe
from fastspeech.text.intonation import Label, labels_for
from fastspeech.text.markup.parsing import detect_format

from .helpers import sentences, spoken, words_of


def labelled(text, language="en-us"):
    """Return each sentence's phones, with their labels."""
    found = []
    for words in sentences(text, language):
        phones = transcribe(words, language).phones
        found.append([*zip(phones, labels_for(words, phones, language), strict=True)])
    return found


def emphasised(text):
    return " ".join(word.text for word in words_of(text) if word.style.prominent)


@pytest.mark.parametrize(
    ("text", "endings"),
    [
        ("It rains. Does it? Why does it? Stop!", "FALL RISE FALL FALL"),
        ("What’s that?", "FALL"),
        ("“Is it here?”", "RISE"),
        ("(Where is it?)", "FALL"),
        ("Is it true?!", "RISE"),
        ("Is it *you*?", "RISE"),
        ("*Who* is it?", "FALL"),
        ("<speak>Is it <emphasis>here</emphasis>?</speak>", "RISE"),
        ("When you go, will you call?", "RISE"),
        ("If it rains, where do we go?", "FALL"),
        ("And then,", "NONE"),
    ],
)
def test_the_last_pause_says_how_a_sentence_ends(text, endings):
    found = labelled(text)
    assert [Label(each[-1][1]).name for each in found] == endings.split()
    assert not {label for each in found for _, label in each[:-1]} & {Label.RISE, Label.FALL}


def test_a_language_with_no_rule_asks_for_no_ending():
    assert not any(label for _, label in labelled("Pada deszcz?", "pl")[0])


@pytest.mark.parametrize(
    ("text", "vowel"),
    [("A *banana* fell.", "æ"), ("I said *you* did.", "uː"), ("We *understand* it.", "æ")],
)
def test_only_the_strongest_vowel_of_an_emphasised_word_is_prominent(text, vowel):
    [phone] = [phone for phone, label in labelled(text)[0] if label == Label.PROMINENT]
    assert (phone.symbol, words_of(text)[phone.word].style.prominent) == (vowel, True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I *never* said it.", "never"),
        ("I **never** said _that_.", "never that"),
        ("I ***really do*** care.", "really do"),
        ("*Never* again.", "Never"),
        ("It is *mine*—not yours.", "mine"),
        ("She said “*no*” twice.", "no"),
        ("It took **21** days.", "twenty-one"),
        ("- one *big* cat\n- two dogs", "big"),
        ("See [the *new* page](http://a.org/b).", "new"),
        ("# A heading\n\nSome text.", ""),
        ("# **A heading**\n\nSome text.", ""),
        ("## The *real* thing\n\nSome *more*.", "more"),
        ("**Note:** it is *hot*.", "hot"),
        ("***Note:*** it is hot.", ""),
        ("One line.\n**Next:** another.", ""),
        ("- **Speed:** high\n- **Size:** low", ""),
        ("He read *the one that had the long title* twice.", ""),
        ("Use `*args*` here.", ""),
        ("<speak>I <emphasis>never</emphasis> did.</speak>", "never"),
        ('<speak>I <emphasis level="strong">never did</emphasis> it.</speak>', "never did"),
        ('<speak>I <emphasis level="reduced">never</emphasis> did.</speak>', ""),
        ('<speak>I <emphasis level="none">never</emphasis> did.</speak>', ""),
    ],
)
def test_which_words_are_emphasised(text, expected):
    assert emphasised(text) == expected


def test_markdown_and_ssml_give_one_style():
    marked, tagged = "I *never* did.", "<speak>I <emphasis>never</emphasis> did.</speak>"
    assert [w.style for w in words_of(marked)] == [w.style for w in words_of(tagged)]


@pytest.mark.parametrize(
    "text",
    [
        "I *never* said it.",
        "It costs *$4.50* or *20 km* on *May 5, 2020*.",
        "Ask *Dr. Smith* now. *Really?* Yes.",
        "It is un*believ*able, and *John*'s own.",
        "It is *well-known*, *isn't* it?",
        "It was *shown [1]* before.",
        "It was *shown*[1] before.",
        "- *one*\n- *two*\n- *three*",
        "*Milk*\n*Eggs*\n*Bread*",
        "| a | b |\n|---|---|\n| *yes* | *no.* |",
        "We *go\nhome* now, *you & I*.",
        "Stop *here <br> now* please.",
    ],
)
def test_emphasis_changes_neither_the_words_nor_their_written_text(text):
    def read(source):
        found = sentences(source, text_format="markdown")
        return [[(word.text, word.pause, word.written) for word in words] for words in found]

    assert read(text) == read(text.replace("*", ""))


def test_numbered_lines_in_italics_are_still_a_list():
    text = "*1. First*\n*2. Second*"
    assert spoken(text, text_format="markdown") == spoken(text.replace("*", ""))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I *never* did.", "markdown"),
        ("Was it *you?*", "markdown"),
        ("2*3*4 is 24.", "plain"),
        ("a*b*c and x * y * z", "plain"),
        ("Prices* vary.* See *.txt and *.md", "plain"),
    ],
)
def test_a_starred_word_is_a_sign_of_markdown(text, expected):
    assert detect_format(text) == expected


@pytest.mark.parametrize(
    "text", ["I \x04never did.", "I &#4;never did.", "# A\n\nI &#4;never did."]
)
def test_a_control_character_is_no_emphasis(text):
    assert not emphasised(text)
