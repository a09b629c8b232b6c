import pytest

from fastspeech.errors import TextError
from fastspeech.text import Lexicon, read_sentences, transcribe
from fastspeech.text.document import Document


def said(text, lexicon):
    [words] = read_sentences(Document(text), "en-us", lexicon, None)
    phones = transcribe(words, "en-us").phones
    return [
        "".join(p.symbol for p in phones if p.word == index) if word.ipa else word.text
        for index, word in enumerate(words)
    ]


@pytest.mark.parametrize(
    "contents",
    [
        "# mine\nnginx = engine x\n\nroute = /raʊt/\n",
        "IPA,Word,Note\r\nengine x,nginx,web\r\nɹaʊt,route,\r\n",
        '\ufeff"nginx";"engine x"\nroute\t[ˈɹ aʊ t]',
        "nginx engine x\nROUTE  R AW1 T",
        '{"nginx": "engine x", "route": "/raʊt/"}',
    ],
)
def test_a_lexicon_overrides_pronunciations(contents, tmp_path):
    (tmp_path / "words").write_text(contents, encoding="utf-8")
    lexicon = Lexicon.load(tmp_path / "words")
    assert said("Nginx route's router", lexicon) == ["engine", "x", "ɹaʊts", "router"]


def test_entries_may_be_phrases_signs_or_initialisms_and_come_before_the_rules():
    lexicon = Lexicon({"C++": "cee", "St. Ives": "snives", "US": "states", "1984": "the book"})
    assert " ".join(said("C++ in St. Ives, us US 1984", lexicon)) == (
        "cee in snives us states the book"
    )


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("a = b\nlonely", "line 2"),
        ("", "no entries"),
        ('{"a": 1}', "not text"),
        ("a = //", "no pron"),
        pytest.param('{"a":' * 100_000, "nested too deeply", id="nested"),
    ],
)
def test_a_bad_lexicon_is_an_error(contents, message, tmp_path):
    (tmp_path / "words").write_text(contents)
    with pytest.raises(TextError, match=message):
        Lexicon.load(tmp_path / "words")
