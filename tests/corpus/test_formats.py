import pytest
from praatio import textgrid

from fastspeech.corpus.formats.scripts import read_cues
from fastspeech.errors import CorpusError

SRT = """1
00:00:01,000 --> 00:00:02,500
<i>Good day,</i>
my friend.

2
00:00:02,600 --> 00:00:02,900
[Music] ♪

3
01:00:03,000 --> 01:00:04,000
{\\an8}- Tea & café?
"""
VTT = """WEBVTT - a talk

STYLE
::cue { color: red }

opening
00:01.000 --> 00:02.500 align:start
Good<00:00:01.500><c> day,</c>
my friend.

NOTE this is not said,
nor is this

the offer
01:00:03.000 --> 01:00:04.000
Tea &amp; café?
"""
LABELS = "1.00\t2.50\tGood day, my friend.\n\\\t100\t900\n2.6\t2.9\t\n3603\t3604,0\tTea & café?\n"
CUES = [("Good day, my friend.", 1, 2.5), ("Tea & café?", 3603, 3604)]
SAVINGS = {
    "clean": lambda text: text.encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "titled": lambda text: f"\nMy talk\n\n{text}\n\n".encode(),
    "double spaced": lambda text: text.replace("\n\n", "\n\n\n").encode(),
}


def grid(path, tiers, form="long_textgrid"):
    whole = textgrid.Textgrid()
    for name, entries in tiers.items():
        whole.addTier(textgrid.IntervalTier(name, entries, 0, 4000))
    whole.save(str(path), form, includeBlankSpaces=True)
    return path


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("kind", ["srt", "vtt", "labels", "long_textgrid", "short_textgrid"])
def test_each_kind_is_told_by_what_it_holds_however_it_is_saved(tmp_path, kind, saving):
    path, text = tmp_path / "talk.txt", {"srt": SRT, "vtt": VTT, "labels": LABELS}.get(kind)
    text = text or grid(path, {"Mary": [(a, b, s) for s, a, b in CUES]}, kind).read_text()
    path.write_bytes(SAVINGS[saving](text))
    cues = read_cues(path)
    assert [(cue.text, cue.start, cue.end) for cue in cues] == CUES
    assert {(cue.speaker, cue.is_clip) for cue in cues} == {("", kind not in ("srt", "vtt"))}


@pytest.mark.parametrize(
    "row", ["{};{};{}", "{}|{}|{}", '{},{},"{}"', '"{}"\t"{}"\t"{}"', "{:e} {:e} {}"]
)
def test_labels_from_a_spreadsheet_are_labels(tmp_path, row):
    rows = [row.format(float(start), float(end), text) for text, start, end in CUES]
    (tmp_path / "a.txt").write_text("\n".join(rows), "utf-8")
    assert [(cue.text, cue.start, cue.end) for cue in read_cues(tmp_path / "a.txt")] == CUES


def test_a_label_keeps_the_quotation_marks_of_its_speech(tmp_path):
    text = '"Sit," she said, "and eat."'
    assert said(tmp_path, f"1.0\t3.5\t{text}") == [("", text)]


def test_prose_with_numbers_is_prose(tmp_path):
    (tmp_path / "a.txt").write_text(text := "1 2 buckle my shoe.\nIt was 10:30.\nThe end.")
    assert [(cue.text, cue.start) for cue in read_cues(tmp_path / "a.txt")] == [(text, None)]


@pytest.mark.parametrize("title", ["", "# The Long Way Home\n", "Chapter 1.\n\nThe storm\n"])
@pytest.mark.parametrize("opening", ["", "and so he went on, in the middle of a sentence,\n"])
def test_a_title_is_told_from_the_first_line(tmp_path, title, opening):
    body = opening + "It was a dark and\nstormy night. " * 4
    (tmp_path / "a.txt").write_text(title + body)
    cues = {cue.is_title: cue.text for cue in read_cues(tmp_path / "a.txt")}
    assert (cues.get(True, ""), cues[False]) == (title, body)


def test_rolling_captions_say_each_line_once(tmp_path):
    text = vtt("one two", "one two\nthree four", "three four\nfive")
    assert said(tmp_path, text) == [("", "one two"), ("", "three four"), ("", "five")]


def said(tmp_path, text):
    (tmp_path / "talk.txt").write_text(text, "utf-8")
    return [(cue.speaker, cue.text) for cue in read_cues(tmp_path / "talk.txt")]


def vtt(*cues):
    timed = (f"00:{n:02}.000 --> 00:{n + 1:02}.000\n{cue}" for n, cue in enumerate(cues))
    return "\n\n".join(["WEBVTT", *timed])


def test_youtubes_captions_with_the_times_of_words_say_each_line_once(tmp_path):
    lines, cues, above = ["one two", "no no", "no no", "three"], [], " "
    for line in lines:
        first, *others = line.split()
        cues += [f"{above}\n{first}" + "".join(f"<00:00:01.200><c> {w}</c>" for w in others)]
        cues += [line.replace(" ", "\xa0") + "\n "]
        above = line
    assert said(tmp_path, vtt(*cues)) == [("", line) for line in lines]


def test_a_line_that_is_said_twice_is_kept_twice(tmp_path):
    lines = ["No.", "No.", "Are you sure?\nNo.", "No."]
    assert [text for _, text in said(tmp_path, vtt(*lines))] == [
        s.replace("\n", " ") for s in lines
    ]


@pytest.mark.parametrize(
    "text",
    [
        vtt("Ann Lee: Hi.", "bo@work: Note: it's late.", "Ann Lee: Yes."),
        vtt("<v Ann Lee>Hi.", "<v.loud bo@work>Note: it's late.</v>", "<v Ann Lee>Yes."),
        "Ann Lee  0:01\nHi.\n\nbo@work  0:02\nNote: it's late.\n\nAnn Lee  0:04\nYes.",
        "[Ann Lee] 10:00:01\nHi.\n[bo@work] 10:00:02\nNote: it's late.\n[Ann Lee] 10:00:04\nYes.",
        "[0:01] Ann Lee: Hi.\n[0:02] bo@work: Note: it's late.\n[0:04] Ann Lee: Yes.",
    ],
)
def test_the_names_in_a_meetings_transcript_are_speakers_and_not_words(tmp_path, text):
    turns = [("Ann Lee", "Hi."), ("bo@work", "Note: it's late."), ("Ann Lee", "Yes.")]
    assert said(tmp_path, text) == turns


def test_a_name_in_capitals_holds_until_the_next_and_a_colon_in_a_sentence_is_none(tmp_path):
    text = vtt(">> ANN: Hi.", "One thing: sit.\nBO LEE: No.", "Not yet.", "Well.", "Go.")
    speakers = ["ANN", "ANN", "BO LEE", "BO LEE", "BO LEE", "BO LEE"]
    assert [speaker for speaker, _ in said(tmp_path, text)] == speakers


@pytest.mark.parametrize("end", ["</v>", ""])
def test_the_cues_of_a_host_with_no_tag_are_not_the_guests(tmp_path, end):
    text = vtt(f"<v Guest>Hi.{end}", "Welcome.", f"<v Guest>Thanks.{end}", "So.")
    assert [speaker for speaker, _ in said(tmp_path, text)] == ["Guest", "", "Guest", ""]


@pytest.mark.parametrize("saving", [name for name in SAVINGS if name != "titled"])
@pytest.mark.parametrize(
    "form",
    [
        "0:{0:02}\n{2}\n",
        "0:00:{0:02}.000,0:00:{1:02}.000\n{2}\n\n",
        "[00:00:{0:02}] {2}\n",
        "(00:{0:02}) - {2}\n",
        "[00:{0:02}.000 --> 00:{1:02}.000]  {2}\n",
    ],
)
def test_times_in_a_transcript_are_times(tmp_path, form, saving):
    cues = [(7, 9, "at 10:30 we left"), (9, 15, "and walked"), (15, 20, "home")]
    (tmp_path / "a.txt").write_bytes(SAVINGS[saving]("".join(form.format(*cue) for cue in cues)))
    found = read_cues(tmp_path / "a.txt")
    assert [(cue.start, cue.text) for cue in found] == [(a, text) for a, _, text in cues]


def test_prose_whose_lines_start_with_times_of_day_is_prose(tmp_path):
    text = "We met at\n9:30 and left at\n10:15 for home.\n" + "It was a long walk.\n" * 3
    assert "9:30" in " ".join(words for _, words in said(tmp_path, text))


def test_word_tiers_name_their_speakers_and_mark_no_clips(tmp_path):
    tiers = {
        "Bo - words": [(1, 1.2, "bye")],
        "Ann - words": [(0, 0.3, "good"), (0.3, 0.5, "sil"), (0.5, 0.9, "day")],
        "Ann - phones": [(0, 0.1, "G")],
    }
    cues = read_cues(grid(tmp_path / "a.TextGrid", tiers))
    assert [(cue.speaker, cue.text, cue.is_clip) for cue in cues] == [
        ("Ann", "good", False),
        ("Ann", "day", False),
        ("Bo", "bye", False),
    ]


def test_subtitles_with_no_times_are_refused(tmp_path):
    (tmp_path / "a.srt").write_text("Good day.")
    with pytest.raises(CorpusError, match="has no times"):
        read_cues(tmp_path / "a.srt")
