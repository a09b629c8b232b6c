import random
from collections import Counter

import pytest

from fastspeech.common.notices import counting
from fastspeech.text import Lexicon, incremental, read_sentences
from fastspeech.text.incremental import MarkedText, SentenceSplitter
from fastspeech.text.markup.parsing import read_document

PROSE = [
    "Dr. Smith paid $4.07 for it.",
    "It is 21.5°C in the kitchen!",
    "See No. 5 on St. Louis Ave. at 5 p.m. on Jan. 3.",
    "The U.S. Army left the U.S. Then it rained.",
    '"Is it far?" Mr. John Smith asked. "No."',
    "Really?! Well... maybe.",
    "J. R. R. Tolkien wrote it, e.g. in 1937.",
    "Write to a.b@example.org, or see www.example.org/a.html.",
    "Done 🎉. 🎉 ...",
    "Tom &amp; Jerry know that 3 < 4 & 5 > 2.",
    "It is a well-\nknown fact.[1] Henry VIII agreed.",
    "The answer is 42. 7 people knew it.",
    "\n\nIV\n\nThe house stood alone.",
    "A line with no end",
    "It wraps here\nA line on, by the U.S. flag.",
]
MARKDOWN = [
    "\n\n## The plan\n\n",
    "**Note. This matters.** Read on.",
    "That is *very* good, and _so. Is_ this.",
    "See [the docs. All of them](https://example.org/a.b) now.",
    "It was ~~ten. Or nine~~ eight.",
    "Run `ls. Then cd` first.",
    "\n\n1. Heat the oven. Wait a bit.\n2. Bake it.\n3. Eat\n\n",
    "\n\n1. First of all. Yes.\n\n1. Second.\n\n",
    "\n\n- milk\n- eggs\n- A loaf of good bread. Sliced.\n\n",
    "\n\n```python\nx = a[1]. Then\nprint(x)\n```\n\n",
    "\n\n| Room. Name | Heat |\n| --- | --- |\n| Hall. Big | 20 |\n\n",
    "\n\n> Quoted. Twice over.\n\n",
    "Go to St. **Louis** today.",
]
TEXTS = {
    "en-us": PROSE + MARKDOWN,
    "de": [
        "Am 3. Mai kam Dr. Müller.",
        "Vom 3. bis 5. Mai kostet es 4,07 €.",
        "\n\n3. Mai ist ein Feiertag. Gut.",
        "Das gilt z. B. für den 1. FC Köln.",
        "Es waren 12. Dann ging er.",
        "„Kommst du?“ fragte sie.",
        "\n\n1. Ofen heizen. Warten.\n2. Backen.\n\n",
        "Das ist **sehr** gut.",
    ],
    "cmn": [
        "今天是3月5日。",
        "气温是21.5度！",
        "他说：“你好吗？”",
        "一共4.07元，对吗？",
        "**好的**。",
    ],
}


def said(texts, language, lexicon=None):
    """The sentences that a voice says for these texts, as their words' sounds and pauses."""
    documents = (read_document(text, language, lambda _: 150.0, form) for text, form in texts)
    return [
        [(word.text, word.ipa, word.pause, word.style.prominent) for word in sentence]
        for document in documents
        for sentence in read_sentences(document, language, lexicon, None)
    ]


def split(chunks, language="en-us", **options):
    splitter = SentenceSplitter(language, **options)
    return [text for chunk in chunks for text in splitter.feed(chunk)], splitter.finish()


@pytest.mark.parametrize("text_format", ["auto", "markdown", "plain"])
@pytest.mark.parametrize("language", TEXTS)
def test_any_chunking_gives_the_words_of_the_whole_text(language, text_format):
    rng, early, late = random.Random(0), 0, 0
    for _ in range(40):
        space = "" if language == "cmn" else rng.choice([" ", " ", "\n", "\n\n"])
        text = space.join(rng.choices(TEXTS[language], k=5))
        cuts = sorted(rng.sample(range(len(text)), len(text) // rng.choice([1, 3, 12])))
        chunks = [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        fed, rest = split(chunks, language, text_format=text_format)
        assert said(fed + rest, language) == said([(text, text_format)], language), chunks
        early, late = early + len(fed), late + len(rest)
    assert early > 2 * late  # or holding everything back would pass


@pytest.mark.parametrize(
    ("language", "unsure", "more"),
    [
        ("en-us", "Dr. Smith paid $4.07. Th", "en "),
        ("en-us", "It is No. 5 here. ", "It "),
        ("en-us", "**Yes. It is ", "so.** And "),
        ("en-us", '"Far?" Mr. Lee ', "asked. It "),
        ("de", "Am 3. Mai ist es so. ", "Gut "),
        ("cmn", "今天很好。", "明"),
    ],
)
def test_a_sentence_comes_as_soon_as_it_is_sure(language, unsure, more):
    splitter = SentenceSplitter(language)
    assert splitter.feed(unsure) == []
    assert splitter.feed(more)


def test_the_lexicon_decides_where_a_sentence_ends():
    lexicon, text = Lexicon({"Yahoo!": "ya hoo"}), "Ask Yahoo! Mail about it. Then go. Now."
    fed, rest = split(text, lexicon=lexicon)
    assert len(fed + rest) == 3
    assert said(fed + rest, "en-us", lexicon) == said([(text, "auto")], "en-us", lexicon)


def test_front_matter_and_a_link_that_is_defined_later_are_not_read_aloud():
    text = "---\ntitle: One. Two three\n---\nSee [this][ref]. Then go on.\n\nOK.\n\n[ref]: http://a.b/c"
    fed, rest = split(text)
    assert said(fed + rest, "en-us") == said([(text, "auto")], "en-us")


def test_a_long_text_is_not_read_again_for_every_chunk(monkeypatch):
    text, lengths = "It is a mild day in the garden. " * 250, []

    def measured(text, *others):
        lengths.append(len(text))
        return read_document(text, *others)

    monkeypatch.setattr(incremental, "read_document", measured)
    fed, rest = split([text[i : i + 8] for i in range(0, len(text), 8)], text_format="plain")
    assert len(fed + rest) == 250 and len(fed) > 230
    assert sum(lengths) < 50 * len(text)


def test_ssml_is_kept_whole():
    text = '<speak>One. Two more. <break time="1s"/> Three.</speak>'
    assert split(text) == ([], [MarkedText(text, "auto")])


def test_nothing_comes_of_no_text():
    assert split(["", " \n"]) == ([], [])


@pytest.mark.parametrize(
    ("chunks", "kind", "last"),
    [
        (["One. Two more. ", '<break time="1s"/> Three.'], "late SSML", "Three"),
        (
            ["See [it] now.\n\nThen go. ", "Last.\n\n[it]: http://a.b/c"],
            "text spoken early",
            "Last",
        ),
        (["It is ~~ten~~ nine. Then go. ", "Last."], "struck-out text", "Last"),
    ],
)
def test_what_is_left_out_or_comes_too_late_gets_one_notice(chunks, kind, last):
    with counting(kinds := Counter()):
        fed, rest = split(chunks)
    assert kinds == Counter([kind])
    assert fed and said(rest, "en-us")[-1][-1][0] == last
