import subprocess
import sys
from itertools import product

import pytest

from fastspeech.text import split_sentences, split_words

from .helpers import spelled


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Hello, world! It's 5 o'clock: café #1",
            "Hello, world! It's five o'clock, café number one",
        ),
        ("“Don’t” (she said) — wait…", "Don't, she said, wait."),
        ("forty-two lines -- or -5", "forty two lines, or minus five"),
        ("\x1b[1;31mRed\x1b[0m \x1b]8;;http://a.b\x1b\\link\x1b]8;;\x1b\\", "Red link"),
        ("One\r\rtwo\r\nthree\fend", "One. two three. end"),
        ("one,two;three", "one, two, three"),
        ("A title\n\nThe text\ngoes on", "A title. The text goes on"),
        ("cafe\u0301 \ufb01sh soft\xadware", "café fish software"),
    ],
)
def test_punctuation_becomes_pauses(text, expected):
    words, unspoken = split_words(text, "en-us")
    assert (spelled(words), unspoken) == (expected, "")


def test_characters_that_cannot_be_spoken_are_reported():
    words, unspoken = split_words("Good 😀 day 你好", "en-us")
    assert (spelled(words), unspoken) == ("Good day", "😀你好")


def test_abbreviations_do_not_end_sentences():
    words, _ = split_words("Dr. Lee met Mrs. Roy at 3 p.m. They left, i.e. went", "en-us")
    assert list(map(spelled, split_sentences(words))) == [
        "doctor Lee met missus Roy at three P M.",
        "They left, that is went.",
    ]


def test_text_with_no_punctuation_is_split_and_kept_whole():
    text = ["".join(letters) for letters in product("bcdfghjklm", "aeiou", "nprst", "aeiouwxy")]
    sentences = list(split_sentences(split_words(" ".join(text), "en-us")[0]))
    assert (len(sentences[0]), max(map(len, sentences))) == (14, 50)
    assert [word.text for sentence in sentences for word in sentence] == text


def test_the_front_end_runs_without_torch():
    program = (
        "import sys; sys.modules['torch'] = None\n"
        "from fastspeech import text\n"
        "text.warm_up('en-us'); text.warm_up('de')"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
