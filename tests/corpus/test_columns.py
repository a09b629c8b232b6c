import logging
import unicodedata

import pytest

from fastspeech.cli import main
from fastspeech.config import DataConfig
from fastspeech.corpus.layouts import read_corpus
from fastspeech.corpus.layouts.hints import Hints
from fastspeech.corpus.notation import phonetic_alphabet
from fastspeech.errors import CorpusError

TEXTS = [
    "Good day",
    "It was rather late",
    "We left",
    "The rain did not stop for a week or more",
    "Nobody came to the door that night",
    "So it goes",
    "She took the first train that left for the coast on Monday",
    "He read the letter twice",
]
HANZI = ["今天很好", "你好", "我们走吧", "谢谢你", "明天见", "他在看书", "外面下雨了", "请坐"]
KOREAN = ["오늘은 날씨가 좋다", "그는 책을 읽는다", "물 한 잔 주세요", "내일 다시 오세요"] * 2


@pytest.fixture
def read(tmp_path):
    def read(row, header="", count=8, **keys):
        """`row` takes a clip's number and its text."""
        for number in range(count):
            (tmp_path / f"a{number}.wav").touch()
        rows = "".join(f"{row(*pair)}\n" for pair in enumerate(TEXTS[:count]))
        (tmp_path / "list.psv").write_text(header + rows, encoding="utf-8")
        clips, skips, _ = read_corpus(tmp_path, Hints.of(DataConfig(**keys)))
        assert not skips and [clip.id for clip in clips] == [f"a{n}" for n in range(count)]
        return [clip.text for clip in clips], [clip.speaker for clip in clips]

    return read


def who(number):
    return ("anna", "bo")[number % 2]


ONE, TWO = ["default"] * len(TEXTS), [who(number) for number in range(len(TEXTS))]
TABLES = {
    "seconds": (lambda n, t: f"a{n}|{t}|{len(t) / 13:.2f}", ONE),
    "seconds first": (lambda n, t: f"a{n};{n % 2 + 1},5;{t}", ONE),
    "seconds, some lost": (lambda n, t: f"a{n}|{t}|{n / 3 if n % 4 else 'NaN'}", ONE),
    "clock": (lambda n, t: f"a{n}|{t}|0:0{n % 3}", ONE),
    "Mimic": (lambda n, t: f"a{n}.wav|{t}|{len(t)}", ONE),
    "CSS10": (lambda n, t: f"a{n}.wav|{t} 2|{t}|{n}.25", ONE),
    "GPT-SoVITS": (lambda n, t: f"/me/a{n}.wav|{who(n)}|EN|{t}", TWO),
    "MeloTTS": (lambda n, t: f"a{n}.wav|EN-default|EN|{t}", ["EN-default"] * len(TEXTS)),
    "language first": (lambda n, t: f"a{n}.wav|en-us|{who(n)}|{t}", TWO),
    "ming024": (lambda n, t: f"a{n}|{who(n)}|{{G UH1 D {'D ' * n}EY1}}|{t}", TWO),
    "IPA too": (lambda n, t: f"a{n}|{t}|ɡˈʊd dˈeɪ{'z' * n}", ONE),
    "speaker, then audio": (lambda n, t: f"{who(n)}|a{n}.wav|{t}", TWO),
    "speaker and seconds": (lambda n, t: f"a{n}|{t}|{who(n)}|1.{n}5", TWO),
    "speaker, raw, normalised": (lambda n, t: f"a{n}|{who(n)}|{t} 2|{t}", TWO),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_column_is_told_by_what_it_holds(read, name):
    row, speakers = TABLES[name]
    assert read(row) == (TEXTS, speakers)


@pytest.mark.parametrize("name", ["seconds", "Mimic", "CSS10"])
def test_numbers_are_no_speakers_in_a_corpus_of_three_clips(read, name):
    assert read(TABLES[name][0], count=3) == (TEXTS[:3], ONE[:3])


@pytest.mark.parametrize("row", ["a{0}|{1}|{2}", "a{0}|{2}|{1}"])
def test_characters_are_the_text_beside_their_pinyin(read, row):
    pinyin = "jin1 tian1 hen3 hao3,ni3 hao3,wo3 men5 zou3 ba5,xie4 xie5 ni3,ming2 tian1 jian4"
    sounds = [*pinyin.split(","), "ta1 zai4 kan4 shu1", "wai4 mian4 xia4 yu3 le5", "qing3 zuo4"]
    assert read(lambda n, _: row.format(n, HANZI[n], sounds[n])) == (HANZI, ONE)


def test_a_sentence_with_no_spaces_is_not_a_name(read):
    names = ["张三", "李小龙"] * 4
    assert read(lambda n, _: f"a{n}|{HANZI[n]}|{names[n]}") == (HANZI, names)
    with pytest.raises(CorpusError, match=r"data\.text_column"):
        read(lambda n, t: f"a{n}|{HANZI[n]}|{t}")


def test_kss_gives_its_expanded_text_and_not_the_jamo_or_the_translation(read):

    def row(n, english):
        jamo = unicodedata.normalize("NFD", KOREAN[n])
        return f"1/a{n}.wav|{KOREAN[n]} 1|{KOREAN[n]}|{jamo}|3.{n}|{english}"

    assert read(row) == (KOREAN, ONE)


def test_everyvoice_names_its_columns(read):
    header = "basename|language|speaker|characters|phones\n"
    assert read(lambda n, t: f"a{n}|eng|{who(n)}|{t}|ɡˈʊd", header) == (TEXTS, TWO)


@pytest.mark.parametrize("value", [lambda n, t: 22_050 + 999 * n, lambda n, t: len(t) // 20 + 1])
def test_whole_numbers_that_may_be_lengths_stop_and_ask(read, value):
    def row(n, t):
        return f"a{n}|{t}|{value(n, t)}"

    with pytest.raises(CorpusError, match=r"column 3 .* data\.speaker_column=none"):
        read(row)
    assert read(row, speaker_column="none") == (TEXTS, ONE)
    numbers = [str(value(*pair)) for pair in enumerate(TEXTS)]
    assert read(row, speaker_column="3") == read(row, layout="filelist") == (TEXTS, numbers)


def test_two_columns_of_labels_stop_and_ask(read):
    def row(n, t):
        return f"a{n}|{('glad', 'sad')[n // 4]}|{who(n)}|{t}"

    with pytest.raises(CorpusError, match=r"is the speaker.* 3 'anna'.*data\.speaker_column"):
        read(row)
    assert read(row, speaker_column=3) == (TEXTS, TWO)


def test_two_unlike_texts_stop_and_ask(read):
    def row(n, t):
        return f"a{n}|{t}|{KOREAN[n]} {n}"

    with pytest.raises(CorpusError, match=r"is the transcript.*data\.text_column"):
        read(row)
    assert read(row, text_column="2") == (TEXTS, ONE)


def test_several_languages_are_named(read, caplog):
    read(lambda n, t: f"a{n}|anna|{('EN', 'ZH')[n % 2]}|{t}")
    assert "languages EN, ZH" in caplog.text


def test_the_columns_that_are_not_used_are_announced(read, caplog):
    caplog.set_level(logging.INFO)
    read(TABLES["GPT-SoVITS"][0])
    assert "(id|speaker|unused|text)" in caplog.text


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("file_name,speaker\n", lambda n, t: f"a{n}.wav,{who(n)}"),
        ("file_name,speaker\n", lambda n, t: f"a{n}.wav,Person number {n}"),
        ("path|reader\n", lambda n, t: f"a{n}.wav|{who(n)} Lee"),
        ("id|speaker|duration\n", lambda n, t: f"a{n}|{who(n)}|1.{n}"),
        ("", lambda n, t: f"a{n}|p22{n % 2}"),
        ("", lambda n, t: f"a{n}|1.{n}5"),
        ("", lambda n, t: f"a{n}|{who(n)}|EN"),
    ],
)
def test_a_table_with_no_text_says_so(read, header, row):
    with pytest.raises(CorpusError, match=r"No text column.*data\.text_column"):
        read(row, header)


def test_sentences_under_a_new_name_are_the_text(read):
    assert read(lambda n, t: f"a{n}|{who(n)}|{t}", "id|Sprecher|Satz\n") == (TEXTS, TWO)


def test_keys_choose_columns_by_name(read):
    def row(n, t):
        return f"Other words|{who(n)}|a{n}|{t}"

    keys = {"audio_column": "Datei", "text_column": "satz", "speaker_column": "Wer"}
    assert read(row, "text|Wer|Datei|Satz\n", **keys) == (TEXTS, TWO)
    with pytest.raises(CorpusError, match=r"data\.text_column=5 names no column.*4 'Good day'"):
        read(row, text_column=5)


def test_a_manifest_with_no_text_says_so_and_takes_the_key(tmp_path):
    (tmp_path / "a.wav").touch()
    (tmp_path / "all.jsonl").write_text('{"file_name": "a.wav", "caption": "Good day"}')
    assert [skip.reason for skip in read_corpus(tmp_path)[1]] == ["no text column"]
    assert read_corpus(tmp_path, Hints(text_column="caption"))[0][0].text == "Good day"


@pytest.mark.parametrize("row", ["{}|ɡˈʊd dˈeɪ, {}|0", "{}|anna|ɪt wʌz lˈeɪt {}"])
def test_transcripts_in_ipa_are_named_with_what_to_give(corpus, capsys, row):
    (corpus / "metadata.csv").unlink()
    rows = [row.format(path.name, "t" * n) for n, path in enumerate(corpus.glob("wavs/*"))]
    (corpus / "train.txt.cleaned").write_text("\n".join(rows), encoding="utf-8")
    assert main(["prepare", f"data.path={corpus}"]) == 1
    assert "it is IPA. Give the words in ordinary spelling" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    ["Mən səni sevirəm", "Ɛyɛ me dɛ sɛ mahu wo", "Hawaiʻi", "Það er", "Use {two words} A OK"],
)
def test_ordinary_spelling_is_not_taken_for_phones(text):
    assert phonetic_alphabet(text) is None


def with_a_third_column(folder, values):
    for number in range(len(values)):
        (folder / f"a{number}.wav").touch()
    rows = (f"a{number}|This is sentence {number}.|{own}\n" for number, own in enumerate(values))
    (folder / "metadata.csv").write_text("".join(rows))
    return read_corpus(folder)[0]


@pytest.mark.parametrize(
    "spare",
    [
        "2024-03-0{}",
        "0{}/03/2024",
        "{}.3.24",
        "2024030{}",
        "{} Mar 2024",
        "2024-03-01 10:0{}",
        "ok",
    ],
)
def test_a_spare_column_is_not_the_speaker(tmp_path, spare):
    clips = with_a_third_column(tmp_path, [spare.format(1 + n // 4) for n in range(8)])
    assert {clip.speaker for clip in clips} == {"default"} and len(clips) == 8


@pytest.mark.parametrize(
    "notes", [("happy", "sad"), ("train", "val"), ("take1", "take2"), ("45352", "45353")]
)
def test_a_column_of_notes_stops_and_asks(tmp_path, notes):
    with pytest.raises(CorpusError, match=r"data\.speaker_column=none"):
        with_a_third_column(tmp_path, notes * 4)
