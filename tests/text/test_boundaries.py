"""However eSpeak NG joins or splits words, each of its sounds goes to one word, once."""

import random

import pytest

from fastspeech.common import files
from fastspeech.text import phones, split_words, transcribe
from fastspeech.text.g2p.phonemes import phrase_phonemes
from fastspeech.text.g2p.word_boundaries import split_at_word_boundaries

from .helpers import by_word

SMALL_WORDS = {
    "en-us": "a an the of for was at that than to be have has been I am in it is there out read",
    "en-gb": "a an the of for far are is it law and idea more or had been use",
    "fr": "les un a à y en est ont amis homme de le et 21 3,5 eau",
    "nl": "de het een 't er is in op te 42 ik dat u",
    "ru": "в к с и у о доме окну не было бы 100 же",
    "cmn": "一 个 不 是 银 行 你 好 的 了 儿 子 ni3 105",
}


def assert_the_words_add_up(text, language):
    words = split_words(text, language)[0]
    spellings = phones._spellings(words, language)
    found = [phone for phone in transcribe(words, language).phones if phone.word >= 0]
    assert [phone.word for phone in found] == sorted(phone.word for phone in found)
    assert {phone.word for phone in found} == set(range(len(words)))
    sizes = [len(phones.word_phonemes(spelling, language)) for spelling in spellings]
    for phrase in phones._phrases(words, sizes):
        if not any(words[index].ipa for index in phrase):
            said = phrase_phonemes(" ".join(spellings[index] for index in phrase), language)
            joined = [(phone.symbol, phone.stress) for phone in found if phone.word in phrase]
            assert joined == [sound for group in said for sound in group], text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It was a cold night", "ɪt wʌz ɐ koʊld naɪt"),
        ("Wait for a minute", "weɪt fɚɹ ə mɪnɪt"),
        ("one of a kind", "wʌn əv ə kaɪnd"),
        ("out of a box for the day", "aʊɾ əv ɐ bɑːks fɚ ðə deɪ"),
        ("I am in", "aɪ ɐm ɪn"),
        ("in the middle of the day", "ɪn ðə mɪdəl ʌv ðə deɪ"),
        ("an iPhone case", "ɐn aɪfoʊn keɪs"),
    ],
)
def test_words_that_espeak_joins_or_splits_get_their_own_phones_once(text, expected):
    assert by_word(text) == expected.split()


def test_any_sounds_are_cut_into_runs_with_none_empty():
    generator = random.Random(0)

    def groups(count):
        return [
            [(generator.choice("aəitnsɹ"), 0) for _ in range(generator.randint(1, 4))]
            for _ in range(count)
        ]

    for _ in range(2000):
        said = groups(generator.randint(1, 6))
        sounds = [sound for group in said for sound in group]
        alone = groups(generator.randint(1, len(sounds)))
        runs = split_at_word_boundaries(said, alone)
        assert len(runs) == len(alone) and all(runs)
        assert [sound for run in runs for sound in run] == sounds


@pytest.mark.parametrize("language", SMALL_WORDS)
def test_the_words_of_a_random_sentence_add_up_to_it(language):
    generator, words = random.Random(1), SMALL_WORDS[language].split()
    for _ in range(200):
        text = " ".join(generator.choices(words, k=generator.randint(1, 12)))
        assert_the_words_add_up(text, language)


def test_the_words_of_the_demo_add_up():
    for row in (files.bundled("data/demo") / "metadata.csv").read_text().splitlines():
        for text in set(row.split("|")[1:3]):
            assert_the_words_add_up(text, "en-us")


@pytest.mark.parametrize(
    ("speaker", "language"), [("ljspeech", "en-us"), ("kathleen", "en-us"), ("flemishguy", "nl")]
)
def test_the_words_of_real_transcripts_add_up(shared, speaker, language):
    for row in (shared / speaker / "metadata.csv").read_text(encoding="utf-8").splitlines():
        assert_the_words_add_up(row.split("|")[1], language)
