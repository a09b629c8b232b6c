import pytest

from fastspeech.config import DataConfig
from fastspeech.corpus.layouts import read_corpus
from fastspeech.corpus.layouts.hints import Hints
from fastspeech.errors import TextError

TEXTS = {
    "cp1250": ["Proszę mówić trochę głośniej.", "Książka leży na stole.", "Dziękuję, już idę."],
    "cp1251": ["Сегодня хорошая погода.", "Книга лежит на столе.", "Спасибо, я уже иду."],
    "gbk": ["今天天气很好。", "这本书在桌子上。", "谢谢你的帮助。"],
}


def write(folder, texts, encoding, listed=True):
    for number, text in enumerate(texts):
        (folder / f"a{number}.wav").touch()
        if not listed:
            (folder / f"a{number}.lab").write_text(text, encoding)
    if listed:
        rows = "".join(f"a{number}|{text}\n" for number, text in enumerate(texts))
        (folder / "metadata.csv").write_text(rows, encoding)
    return folder


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("encoding", TEXTS)
def test_the_key_reads_a_code_page_and_leaves_unicode_alone(tmp_path, encoding, listed):
    hints = Hints.of(DataConfig(encoding=encoding))
    for saved_as in (encoding, "utf-8", "utf-16"):
        clips, *_ = read_corpus(write(tmp_path, TEXTS[encoding], saved_as, listed), hints)
        assert [clip.text for clip in clips] == TEXTS[encoding]


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    ("encoding", "language"), [("cp1250", "pl"), ("cp1251", "ru"), ("gbk", "cmn")]
)
def test_the_languages_code_page_needs_no_key(tmp_path, encoding, language, listed):
    hints = Hints.of(DataConfig(language=language))
    clips, *_ = read_corpus(write(tmp_path, TEXTS[encoding], encoding, listed), hints)
    assert [clip.text for clip in clips] == TEXTS[encoding]


def test_no_code_page_is_guessed_for_a_language_of_letters(tmp_path):
    hints = Hints.of(DataConfig(language="characters"))
    with pytest.raises(TextError, match="line 1: not valid utf-8"):
        read_corpus(write(tmp_path, TEXTS["cp1251"], "cp1251"), hints)


@pytest.mark.parametrize("name", ["metadata.csv", "list.txt"])
def test_a_file_that_is_not_in_the_encoding_given_names_its_line(tmp_path, name):
    write(tmp_path, ["Good day.", *TEXTS["cp1251"]], "cp1251")
    (tmp_path / "metadata.csv").rename(tmp_path / name)
    with pytest.raises(TextError, match="line 2: not valid utf-8"):
        read_corpus(tmp_path, Hints("utf-8"))


def test_a_list_is_found_by_names_that_are_in_its_code_page(tmp_path):
    (tmp_path / "глава.wav").touch()
    (tmp_path / "list.txt").write_text("глава|Добрый день.", "cp1251")
    [clip], *_ = read_corpus(tmp_path, Hints(encoding="cp1251"))
    assert (clip.id, clip.text) == ("глава", "Добрый день.")
