import pytest

from fastspeech.corpus.layouts import read_corpus
from fastspeech.corpus.layouts.hints import Hints
from fastspeech.corpus.layouts.metadata import find_metadata
from fastspeech.errors import CorpusError

EXPECTED = [("a1", "Good day, café"), ("a2", 'He said "wait')]


@pytest.fixture
def read(tmp_path):
    (tmp_path / "wavs").mkdir()
    for name in ("a1.wav", "a2.WAV", "a3.flac", "a4.wav"):
        (tmp_path / "wavs" / name).touch()

    def read(text, layout="auto"):
        (tmp_path / "metadata.csv").write_bytes(text.encode())
        return read_corpus(find_metadata(tmp_path), Hints(layout=layout))[:2]

    return read


@pytest.mark.parametrize(
    "text",
    [
        'a1|Good day, café\na2|He said "wait',
        'a1|Good day, café|Good day, café\na2|He said "wait|He said "wait\n',
        'a1||Good day, café\na2|He said "wait|\n',
        '\ufeff a1 | Good day, café \r\n\r\n||\r\na2|He said "wait\r\n',
        'My recordings\n\nid|text\na1|Good day, café\na2|He said "wait\n',
        'Transcription|File name\nGood day, café|a1\nHe said "wait|a2\n',
        'a1,"Good day, café"\na2,"He said ""wait"\n',
        'file_name;text\nwavs/a1.wav;Good day, café\nwavs/a2.WAV;"He said ""wait"\n',
        'a1\tGood day, café\na2\tHe said "wait\n',
        '"a1"|"Good day, café"\n"a2"|"He said ""wait"\n',
        'C:\\me\\wavs\\a1.wav|Good day, café\n/home/me/a2.wav|He said "wait\n',
    ],
)
def test_ways_of_saving_a_file_read_alike(read, text):
    clips, skips = read(text)
    assert ([(clip.id, clip.text) for clip in clips], skips) == (EXPECTED, [])


def test_the_normalised_column_wins(read):
    clips, _ = read("a1|It was in 1455|It was in fourteen fifty-five\na2|Yes it was|Yes it was")
    assert clips[0].text == "It was in fourteen fifty-five"


@pytest.mark.parametrize("row", ["{0}|{1}|3", "{0}|3|{1}"])
def test_a_speaker_is_never_read_as_text(read, row):
    clips, _ = read("\n".join(row.format(*pair) for pair in EXPECTED))
    assert [(c.id, c.text, c.speaker) for c in clips] == [(*pair, "3") for pair in EXPECTED]


def test_ambiguous_columns_stop_and_name_the_key(read):
    text = "a1|anna|yes\na2|ben|stop"
    with pytest.raises(CorpusError, match=r"line 1.*data\.layout"):
        read(text)
    assert [clip.text for clip in read(text, "piper")[0]] == ["yes", "stop"]


def test_every_bad_row_is_skipped_with_its_line(read):
    clips, skips = read("a0|Lost\na1|One\n\na1|Again\na2|\na3|Either|or\na4|Four")
    assert [clip.id for clip in clips] == ["a1", "a4"]
    assert [(skip.line, skip.reason) for skip in skips] == [
        (1, "no audio"),
        (4, "repeated id"),
        (5, "empty text"),
        (6, "too many columns"),
    ]


def test_a_name_that_fits_two_files_is_not_guessed(read, tmp_path):
    (tmp_path / "wavs/a1.flac").touch()
    assert [skip.reason for skip in read("a1|One\na2|Two")[1]] == ["ambiguous audio"]
    assert read("a1.flac|One")[0][0].audio.name == "a1.flac"


def test_an_id_cannot_point_out_of_an_output_folder(read, tmp_path):
    assert ".." not in read("wavs/../wavs/a1.wav|One")[0][0].id


@pytest.mark.parametrize("text", ["", "\n\n", "id|text\n", "Only a note to self\n"])
def test_a_file_without_rows_says_what_a_row_is(read, text):
    with pytest.raises(CorpusError, match=r"id\|text"):
        read(text)


def test_a_lone_quote_in_a_comma_file_swallows_no_rows(read):
    clips, _ = read('a1,"Wait\na2,Two\na3,Three"\na4,"Four')
    assert [clip.text for clip in clips] == ['"Wait', "Two", 'Three"', '"Four']


@pytest.mark.parametrize(
    ("speakers", "words"), [("anna bo", "yes no stop"), ("p1 p2 p3 p4", "yes no"), ("3", "yes no")]
)
@pytest.mark.parametrize("row", ["{0}|{1}|{2}", "{0}|{2}|{1}"])
def test_one_word_clips_are_told_from_their_speakers(read, tmp_path, row, speakers, words):
    pairs = [(speaker, word) for speaker in speakers.split() for word in words.split()]
    for number in range(len(pairs)):
        (tmp_path / f"wavs/{number}.wav").touch()
    clips, _ = read("\n".join(row.format(n, *pair) for n, pair in enumerate(pairs)))
    assert [(clip.speaker, clip.text) for clip in clips] == pairs


def test_many_numbered_speakers_of_few_words_are_not_read_as_text(read):
    with pytest.raises(CorpusError, match=r"data\.layout"):
        read("a1|11|yes\na2|12|no\na3|13|yes\na4|14|no")


def test_an_accent_finds_the_file_that_macos_named(read, tmp_path):
    (tmp_path / "wavs/cafe\u0301.wav").touch()
    assert len(read("café|One")[0]) == 1


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "metadata.csv").open("wb") as file:
        file.truncate(10**9)
    with pytest.raises(CorpusError, match="1,000,000,000 bytes, over the limit"):
        read_corpus(tmp_path)


def test_too_many_rows_are_refused(read):
    with pytest.raises(CorpusError, match="limit of 1,000,000 rows"):
        read("a1|b\n" * 1_000_002)


def test_a_huge_line_is_skipped_or_if_alone_refused(read):
    line = "a2|" + "word " * 200_000
    assert [(skip.line, skip.reason) for skip in read(f"a1|One\n{line}")[1]] == [
        (2, "line too long")
    ]
    with pytest.raises(CorpusError, match="line 1: 1,000,003 characters, over the limit"):
        read(line)
