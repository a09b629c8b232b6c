"""Headings and scene breaks: their pauses, and the chapters that they start."""

import pytest

from fastspeech.text.markup.parsing import read_prose

from ..books import page
from .helpers import spoken, words_of


def chapters(text):
    return [(word.chapter, word.text) for word in words_of(text) if word.chapter]


@pytest.mark.parametrize(
    "text",
    [
        "Fore.\n\n## Chapter Two\n\nFog.\n\nRain.\n\n* * *\n\nSun.",
        "Fore.\n\nChapter Two\n\nFog.\n\nRain.\n\n   *   *   *\n\nSun.",
        "Fore.\nChapter Two\nFog.\n\nRain.\n⁂\nSun.",
        page("<p>Fore.</p><h2>Chapter Two</h2><p>Fog.</p><p>Rain.</p><hr/><p>Sun.</p>"),
        page("<p>Fore.</p><h2>Chapter Two</h2><p>Fog.</p><p>Rain.</p><p>* * *</p><p>Sun.</p>"),
    ],
)
def test_headings_and_scene_breaks_have_longer_pauses(text):
    words = words_of(text)
    assert spoken(text) == "Fore. Chapter Two. Fog. Rain. Sun."
    assert [word.layout_pause for word in words] == [2, None, 1.3, None, 2, None]
    assert chapters(text) == [("Chapter Two", "Chapter")]
    assert not {*"*⁂"} & {*"".join(word.written for word in words)}


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ("# Book\n\n## 1. Fog\n\n### Deep\n\n## 2. *Sun*\n\nx", ["Book", "1. Fog", "2. Sun"]),
        ("# Book\n\n### Fog\n\n#### Deep\n\n### Sun\n\nx", ["Book", "Fog", "Sun"]),
        ("CHAPTER I.\nThe Fog\n\nIt came.\n\nII\n\nIt went.", ["CHAPTER I. The Fog", "II"]),
        ("Prologue\n\nx\n\nPart Twenty-One: Sun\n\nx", ["Prologue", "Part Twenty-One: Sun"]),
        ("Chapter 1\n\nx\n\n* * *\n\nx\n\n* * *\n\nChapter 2\n\nx", ["Chapter 1", "Chapter 2"]),
        ("Chapter 3 was the best.\n\nPart of me left.\n\nAs I said in\nChapter 4\nYou go.", []),
        ("Contents\n\nChapter 1\nChapter 2\nChapter 3\n\nx", []),
    ],
)
def test_the_main_headings_start_chapters(text, titles):
    assert [title for title, _ in chapters(text)] == titles


@pytest.mark.parametrize("form", ["{}", "# A\n\n{}", "<speak>{}</speak>", page("<p>{}</p>")])
def test_a_footnotes_mark_is_neither_said_nor_shown(form):
    words = words_of(form.format("“A house.”[^1] It stood."))
    assert [word.written for word in words[-4:]] == ["“A ", "house.” ", "It ", "stood."]


def test_a_long_row_of_dashes_is_no_title():
    assert not read_prose("Chapter " + "-" * 100_000 + "x\n\nGo", "en-us", False).chapters
