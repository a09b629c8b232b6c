import csv
from pathlib import Path

import numpy as np
import pytest
import torch

from fastspeech.text import Lexicon, read_sentences, split_words, transcribe
from fastspeech.text.document import Document
from fastspeech.text.g2p.heteronyms import tagger
from fastspeech.text.g2p.heteronyms.disambiguation import senses
from fastspeech.text.g2p.phonemes import word_phonemes

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def readings(words, word, language="en-us"):
    phones = transcribe(words, language).phones
    return [
        "".join(p.text for p in phones if p.word == index).replace("ˌ", "")
        for index, each in enumerate(words)
        if each.text.lower() == word
    ]


@pytest.mark.parametrize(
    ("text", "word", "expected"),
    [
        ("She read it last night. I will read it today.", "read", "ɹˈɛd ɹˈiːd"),
        ("Read", "read", "ɹˈiːd"),
        ("The pipe is made of lead. Lead the way.", "lead", "lˈɛd lˈiːd"),
        ("He wound the clock, and cleaned the wound.", "wound", "wˈaʊnd wˈuːnd"),
        ("Wind the rope before the wind rises.", "wind", "wˈaɪnd wˈɪnd"),
        ("Please close the gate. It is close to the road.", "close", "klˈoʊz klˈoʊs"),
        ("Take a bow. She tied a bow in her hair.", "bow", "bˈaʊ bˈoʊ"),
        ("PLEASE RECORD THE SONG FOR THE RECORD.", "record", "ɹᵻkˈɔːɹd ɹˈɛkɚd"),
        ("She uses it, for it has many uses.", "uses", "jˈuːzᵻz jˈuːsᵻz"),
        ("We used to swim. It is used to cut wood.", "used", "jˈuːst jˈuːzd"),
        ("These are the methods used to clean it. I am used to it.", "used", "jˈuːzd jˈuːst"),
        ("I polish shoes for a Polish family.", "polish", "pˈɑːlɪʃ pˈoʊlɪʃ"),
        ("The great houses stood empty.", "houses", "hˈaʊzᵻz"),
    ],
)
def test_a_heteronym_follows_its_sentence(text, word, expected):
    assert readings(split_words(text, "en-us")[0], word) == expected.split()


def test_a_reading_keeps_the_accent():
    words = split_words("They record their progress.", "en-gb")[0]
    said = [readings(words, word, "en-gb") for word in ("record", "progress")]
    assert said == [["ɹɪkˈɔːd"], ["pɹˈəʊɡɹɛs"]]


@pytest.mark.parametrize(("entry", "word"), [("/ɹˈiːd/", "read"), ("reed", "reed")])
def test_a_lexicon_overrides_the_sentence(entry, word):
    document = Document("She read it last night.")
    [words] = read_sentences(document, "en-us", Lexicon({"read": entry}), None)
    assert readings(words, word) == ["ɹˈiːd"]


@pytest.mark.parametrize("language", ["en-us", "en-gb"])
def test_the_readings_of_each_word_sound_different(language):
    for word, choices in senses().items():
        forms = [sense.say.split()[0 if language == "en-us" else -1] for sense in choices]
        said = {word_phonemes(f"[[{form}]]", language) for form in forms}
        assert len(said) == len(set(forms)), word
        assert all(set(sense.tags) <= set(tagger.TAGS) for sense in choices), word


def test_nine_in_ten_unseen_sentences_are_read_right(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS.parent)
    from benchmarks.quality.heteronyms import UNSEEN, misread

    wrong, count = misread(UNSEEN)
    assert count >= 150 and len(wrong) <= 0.1 * count
    rows = list(csv.reader(UNSEEN.open(encoding="utf-8"), delimiter="\t"))[1:]
    for word, reading, _ in rows:  # so a fixed reading scores one half
        assert 2 * sum(r[:2] == [word, reading] for r in rows) == sum(r[0] == word for r in rows)


def test_the_tagger_reads_as_the_gru_that_was_trained():
    weights = {name: torch.from_numpy(value) for name, value in tagger._weights().items()}
    gru = torch.nn.GRU(*reversed(weights["gru.weight_ih_l0"][::3].shape), bidirectional=True)
    gru.load_state_dict({k[4:]: value for k, value in weights.items() if k.startswith("gru.")})
    ids = tagger.encode(["the", "zorbing", "ended", "."], tagger.vocabulary())
    states = gru(weights["embedding.weight"][ids])[1].detach()
    ours = [tagger._run_gru(ids, ""), tagger._run_gru(ids[::-1], "_reverse")]
    np.testing.assert_allclose(ours, states, atol=1e-5)
