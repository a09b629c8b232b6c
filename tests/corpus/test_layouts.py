import csv
import io
import json
import logging
from pathlib import Path

import numpy as np
import pytest
import soundfile

from fastspeech.audio import Segment, read_recording
from fastspeech.common import files
from fastspeech.config import DataConfig, data
from fastspeech.corpus.layouts import detection, read_corpus
from fastspeech.corpus.layouts.hints import Hints
from fastspeech.corpus.layouts.metadata import find_metadata
from fastspeech.errors import CorpusError
from fastspeech.preparation import prepare

from ..helpers import read_metadata

CLIENT = "c0ffee" * 21


def table(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def listed(name, audio, row, header="", speakers=True):
    """A layout with one metadata file. `row` takes a clip's id, audio path, text and speaker."""

    def lay_out(clips):
        paths = [audio.format(id=i, speaker=s) + source.suffix for i, source, _, s in clips]
        rows = [row(i, path, text, s) for (i, _, text, s), path in zip(clips, paths, strict=True)]
        sources = {path: clip[1] for path, clip in zip(paths, clips, strict=True)}
        return {name: header + "".join(f"{line.rstrip()}\n" for line in rows), **sources}

    return lay_out, speakers


def paired(text, audio):
    def lay_out(clips):
        tree = {text.format(id=i, speaker=s): f"{words}\n" for i, _, words, s in clips}
        return tree | {audio.format(id=i, speaker=s) + path.suffix: path for i, path, _, s in clips}

    return lay_out, True


def kaldi(clips):
    tree = {f"audio/{i}{path.suffix}": path for i, path, _, _ in clips}
    rests = {"wav.scp": list(tree), "text": [c[2] for c in clips], "utt2spk": [c[3] for c in clips]}
    for name, own in rests.items():
        tree[f"data/{name}"] = "".join(f"{c[0]} {s}\n" for c, s in zip(clips, own, strict=True))
    return tree


def librispeech(clips):
    tree = {f"dev/{s}/7/{i}{path.suffix}": path for i, path, _, s in clips}
    for i, _, text, s in clips:
        name = f"dev/{s}/7/{s}-7.trans.txt"
        tree[name] = f"{tree.get(name, '')}{i} {text}\n"
    return tree


def as_json(**fields):
    return json.dumps(fields, ensure_ascii=False)


def csv_file(row, header="", speakers=True):
    return listed("metadata.csv", "wavs/{id}", row, header, speakers)


# By the name that the announcement gives, the value of data.layout, and a remark.
LAYOUTS = {
    ("LJSpeech", "ljspeech"): csv_file(lambda i, p, t, s: f"{i}|{t.upper()[:1]}{t}|{t}", "", False),
    ("id|text", "piper"): listed(
        "metadata.csv", "wav/{id}", lambda i, p, t, s: f"{i}|{t}", speakers=False
    ),
    ("Piper", "piper"): listed("metadata.csv", "wav/{id}", lambda i, p, t, s: f"{i}|{s}|{t}"),
    ("id|text", "filelist"): listed(
        "list.txt", "audio/{id}", lambda i, p, t, s: f"C:\\me\\{i}.WAV|{t}", speakers=False
    ),
    ("file list", "filelist"): listed("train.txt", "audio/{id}", lambda i, p, t, s: f"{p}|{t}|{s}"),
    ("VITS", "vits"): listed(
        "filelists/train.txt", "wavs/{id}", lambda i, p, t, s: f"DUMMY1/{i}.wav|{s}|{t}"
    ),
    ("NeMo", "nemo"): listed(
        "manifest.json",
        "audio/{id}",
        lambda i, p, t, s: as_json(
            audio_filepath=f"/data/{p}", duration=1, text="raw", normalized_text=t, speaker=s
        ),
    ),
    ("audiofolder", "audiofolder"): listed(
        "metadata.csv",
        "{id}",
        lambda i, p, t, s: table([[p, t.replace(" ", "\n", 1), s]]),
        "file_name,transcription,speaker_id\n",
    ),
    ("audiofolder, JSON", "audiofolder"): listed(
        "train/metadata.jsonl",
        "train/{id}",
        lambda i, p, t, s: as_json(file_name=Path(p).name, text=t),
        speakers=False,
    ),
    ("Common Voice", "common_voice"): listed(
        "validated.tsv",
        "clips/{id}",
        lambda i, p, t, s: f"{s}\t{Path(p).name}\t{CLIENT}\t{t}\t\t2\t0",
        "client_id\tpath\tsentence_id\tsentence\tsentence_domain\tup_votes\tdown_votes\tage\n",
    ),
    ("VCTK", "vctk"): paired("txt/{speaker}/{id}.txt", "wav48_silence_trimmed/{speaker}/{id}_mic1"),
    ("beside", "side_by_side", "MFA"): paired("{speaker}/{id}.lab", "{speaker}/{id}"),
    ("beside", "side_by_side", "text"): paired("all/{speaker}/{id}.txt", "all/{speaker}/{id}"),
    ("beside", "side_by_side", "LibriTTS"): paired(
        "train-clean-100/{speaker}/7/{id}.normalized.txt", "train-clean-100/{speaker}/7/{id}"
    ),
    ("Kaldi", "kaldi"): (kaldi, True),
    ("id text", "auto", "LibriSpeech"): (librispeech, True),
    ("id:text", "auto"): listed("all.txt", "wav/{id}", lambda i, p, t, s: f"{i}:{t}", "", False),
    ("Festival", "auto"): listed(
        "etc/txt.done.data",
        "wav/{id}",
        lambda i, p, t, s: f"( {i} {json.dumps(t, ensure_ascii=False)} )",
        speakers=False,
    ),
    ("Piper", "piper", "commas"): csv_file(lambda i, p, t, s: table([[i, s, t]])),
    ("Piper", "piper", "tabs"): csv_file(lambda i, p, t, s: table([[i, s, t]], "\t")),
    ("Piper", "piper", "fenced"): csv_file(lambda i, p, t, s: f"{i}|{s}|{t}\n```", "```csv\n"),
    ("header", "auto", "semicolons"): csv_file(
        lambda i, p, t, s: table([[t, s, p, ""]], ";", quoting=csv.QUOTE_ALL),
        "sep=;\nText;Speaker;File;\n",
    ),
    ("header", "auto", "title"): csv_file(
        lambda i, p, t, s: f" {i} | {s} | {t} \n||", "My recordings\n\nID | Speaker | Text\n"
    ),
}
STYLES = [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]


def build(root, tree, encoding="utf-8", newline="\n"):
    for name, content in tree.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, Path):
            (root / name).write_text(content, encoding, newline=newline)
        elif not (root / name).exists():
            (root / name).symlink_to(content)
    return root


def read(root, tree, layout="auto"):
    """`tree` is paths with their text; a recording's does not matter."""
    return read_corpus(find_metadata(build(root, tree)), Hints(layout=layout))[:2]


@pytest.fixture(scope="module", params=["demo", "ljspeech"])
def clips(request):
    """Each clip's id, recording, text and speaker."""
    if request.param == "demo":
        folder, count = files.bundled("data/demo"), 8
    else:
        folder, count = request.getfixturevalue("shared") / "ljspeech", 80
    rows = read_metadata(folder)[:count]
    if request.param == "demo":
        rows[1][2], rows[2][2] = '"Wait; a café, señor', 'He said "no", then "yes"'
    audio = {path.stem: path.resolve() for path in (folder / "wavs").iterdir()}
    return [(i, audio[i], text, ("anna", "bo")[n % 2]) for n, (i, _, text) in enumerate(rows)]


@pytest.mark.parametrize("key", LAYOUTS, ids="-".join)
def test_every_layout_saved_in_every_way_gives_the_same_clips(key, clips, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    lay_out, speakers = LAYOUTS[key]
    expected = [(i, path, text, s if speakers else "default") for i, path, text, s in clips]
    for style, layout in [*((style, "auto") for style in STYLES), (STYLES[0], key[1])]:
        found, skips, _ = read_corpus(
            find_metadata(build(tmp_path, lay_out(clips), *style)), Hints(layout=layout)
        )
        assert sorted((c.id, c.audio.readlink(), c.text, c.speaker) for c in found) == expected
        assert not skips
    assert (
        key[0]
        in next(line for line in caplog.messages if line.startswith("Corpus:")).partition(" (")[2]
    )


def summary(result):
    clips, skips = result
    return [(c.id, c.text, c.speaker) for c in clips], [(s.id, s.reason) for s in skips]


def test_vctk_takes_one_microphone_and_accounts_for_missing_halves(tmp_path):
    takes = ["p1/p1_001_mic1", "p1/p1_001_mic2", "p1/p1_002_mic2", "p315/p315_001_mic1"]
    tree = {f"VCTK/wav48_silence_trimmed/{take}.flac": "" for take in takes}
    tree |= {f"VCTK/txt/p1/p1_00{n}.txt": f"Text {n}\n" for n in (1, 2, 3)}
    result = read(tmp_path, tree | {"VCTK/speaker-info.txt": "ID AGE\np1 23"})
    assert [clip.audio.stem for clip in result[0]] == ["p1_001_mic1", "p1_002_mic2"]
    assert summary(result)[1] == [("p1_003", "no audio"), ("p315_001", "no transcript")]

    (tmp_path / "list.txt").write_text("DUMMY2/p1/p1_001.wav|0|Text one")
    assert read_corpus(tmp_path / "list.txt")[0][0].audio == result[0][0].audio


def test_libritts_speakers_are_readers_and_not_chapters(tmp_path):
    tree = {"README.txt": "About"}
    for stem in ("19/198/19_198_0", "19/227/19_227_0"):
        tree |= {f"{stem}.wav": "", f"{stem}.original.txt": "2", f"{stem}.normalized.txt": "two"}
    assert summary(read(tmp_path, tree | {"19/198/19_198.trans.tsv": "19_198_0\t2\ttwo"})) == (
        [("19_198_0", "two", "19"), ("19_227_0", "two", "19")],
        [],
    )


@pytest.mark.parametrize(("encoding", "newline"), STYLES)
def test_a_transcript_of_one_word_keeps_its_accents(tmp_path, encoding, newline):
    build(tmp_path, {"a.wav": "", "a.lab": "Straße"}, encoding, newline)
    assert read_corpus(tmp_path)[0][0].text == "Straße"


def test_side_by_side_accounts_for_every_file_but_the_systems_own(tmp_path):
    tree = {"a.wav": "", "a.txt": "Café", "._a.wav": "", "._a.txt": "\0", "README.txt": "About"}
    tree |= {"b.wav": "", "c.lab": "Lost", "d.WAV": "", "d.TXT": "", "e.mp3": "", "e.txt": "\0\1\0"}
    clips, skips = summary(read(tmp_path, tree))
    assert clips == [("a", "Café", "default")]
    assert dict(skips) == {
        "b": "no transcript",
        "c": "no audio",
        "d": "empty text",
        "e": "unreadable transcript",
    }


@pytest.mark.parametrize(
    "texts",
    [
        {"anna/wavs/1.txt": "Hi there", "bo/wavs/1.txt": "Bye now"},
        {"metadata.csv": "1|anna|Hi there\n1|bo|Bye now"},
        {"metadata.csv": "/old/anna/wavs/1.wav|Hi there|anna\n/old/bo/wavs/1.wav|Bye now|bo"},
        {"anna/metadata.csv": "1|Hi there", "bo/metadata.csv": "1|Bye now"},
    ],
)
def test_speakers_may_share_file_names(tmp_path, texts):
    clips, skips = read(tmp_path, {"anna/wavs/1.wav": "", "bo/wavs/1.wav": "", **texts})
    assert [(c.audio.parts[-3], c.speaker, c.text) for c in clips] == [
        ("anna", "anna", "Hi there"),
        ("bo", "bo", "Bye now"),
    ]
    assert len({clip.id for clip in clips}) == 2 and not skips


def test_splits_are_read_together_and_a_skip_names_its_file(tmp_path):
    tree = {"train/a.wav": "", "train/metadata.csv": "file_name,text\na.wav,One\nc.wav,Lost"}
    result = read(tmp_path, tree | {"test/b.wav": "", "test/metadata.csv": "file_name,text\nb,Two"})
    assert summary(result)[0] == [("b", "Two", "default"), ("a", "One", "default")]
    assert [(skip.source, skip.line) for skip in result[1]] == [("train/metadata.csv", 3)]


def test_unrelated_lists_are_not_guessed_between(tmp_path):
    with pytest.raises(CorpusError, match=r"new\.txt, old\.txt\. Set data\.path"):
        read(tmp_path, {"a.wav": "", "old.txt": "a|One", "new.txt": "a|Two"})


def test_a_list_apart_from_its_audio_has_paths_from_a_folder_above(tmp_path):
    build(tmp_path, {"data/wavs/a.wav": "", "work/mine/train.txt": "data/wavs/a.wav|One"})
    assert read_corpus(tmp_path / "work/mine/train.txt")[0][0].audio.is_file()


def test_a_manifest_may_cut_one_recording_into_clips(tmp_path):
    rows = [
        as_json(audio_filepath="a.wav", text="One", offset=0, duration=1.5, speaker=0),
        as_json(audio_filepath="a.wav", text="Two", offset=61.5, speaker=0.0),
        as_json(audio_filepath="a.wav", text="Three", offset="soon"),
        as_json(text="Four"),
        '{"audio_filepath": "a.wav", "te',
    ]
    clips, skips = read(tmp_path, {"a.wav": "", "train_manifest.json": "\n".join(rows) + "\n"})
    assert [(clip.id, clip.segment, clip.speaker) for clip in clips] == [
        ("a-00000000", Segment(0, 1.5), "0"),
        ("a-00061500", Segment(61.5), "0"),
    ]
    assert [(skip.line, skip.reason) for skip in skips] == [
        (n, "unreadable row") for n in (3, 4, 5)
    ]


def test_the_layout_key_overrides_the_guess_or_says_that_it_cannot(tmp_path):
    build(tmp_path, {"a.wav": "", "a.txt": "Beside", "metadata.csv": "a|Listed"})
    assert read_corpus(tmp_path)[0][0].text == "Listed"
    assert read_corpus(tmp_path, Hints(layout="side_by_side"))[0][0].text == "Beside"
    for layout in ("vctk", "common_voice", "audiofolder", "nemo"):
        with pytest.raises(CorpusError, match=f"data.layout={layout}"):
            read_corpus(tmp_path, Hints(layout=layout))


def test_every_value_of_the_layout_key_has_one_reader():
    names = [name for layout in detection.LAYOUTS for name in layout.names]
    assert sorted(["auto", "long", *names]) == sorted(data.LAYOUTS)


def test_recordings_alone_are_refused_at_the_first_look(tmp_path):
    with pytest.raises(CorpusError, match=r"no metadata\.csv"):
        find_metadata(build(tmp_path, {"wavs/a.wav": ""}))


def test_a_converted_clip_is_preferred_to_its_original(tmp_path):
    tree = {"a.m4a": "", "a.wav": "", "b.m4a": "", "a.txt": "One", "b.txt": "Two"}
    for more in ({}, {"metadata.csv": "a|One\nb|Two"}):
        clips, skips = read(tmp_path, tree | more)
        assert ([clip.audio.name for clip in clips], skips) == (["a.wav", "b.m4a"], [])


def test_notes_on_the_clips_do_not_replace_their_transcripts(tmp_path):
    tree = {"a.wav": "", "a.txt": "Good day", "notes.txt": "a too noisy"}
    assert summary(read(tmp_path, tree)) == ([("a", "Good day", "default")], [])


def test_a_folder_for_each_clip_stops_and_asks(tmp_path):
    build(tmp_path, {f"take{n}/a{n}.{kind}": "Hi" for n in range(6) for kind in ("wav", "txt")})
    with pytest.raises(CorpusError, match=r"6 clips of 6 speakers.*data\.speaker_column=none"):
        read_corpus(tmp_path)
    clips, *_ = read_corpus(tmp_path, Hints(speaker_column="none"))
    assert [clip.speaker for clip in clips] == ["default"] * 6
    assert (
        len({clip.speaker for clip in read_corpus(tmp_path, Hints(layout="side_by_side"))[0]}) == 6
    )


def test_m_ailabs_speakers_are_readers_and_not_books(tmp_path, caplog):
    tree = {}
    for folder in ("female/ann/oz", "female/ann/emma", "male/bo/kim", "mix/poems"):
        name = f"{folder.rpartition('/')[2]}_01_f000001"
        tree[f"all/en_US/by_book/{folder}/wavs/{name}.wav"] = ""
        tree[f"all/en_US/by_book/{folder}/metadata.csv"] = f"{name}|Part 1|Part one"
    build(tmp_path, tree)

    def speakers(folder):
        return [clip.speaker for clip in read_corpus(tmp_path / folder)[0]]

    for root in (".", "all", "all/en_US", "all/en_US/by_book"):
        assert speakers(root) == ["ann", "ann", "bo", "mix/poems"]
    assert "several readers" in caplog.text
    (tmp_path / "all/en_US/by_book/female/ann").rename(tmp_path / "ann")
    assert speakers("ann") == ["ann", "ann"]


def test_jsut_is_one_speaker_in_several_folders(tmp_path):
    tree = {"basic/wav/B_1.wav": "", "basic/transcript_utf8.txt": "B_1:水を、買う。\n"}
    tree |= {"travel/wav/T_1.wav": "", "travel/transcript_utf8.txt": "T_1:駅は:どこ\n"}
    assert summary(read(tmp_path / "jsut", tree)) == (
        [("B_1", "水を、買う。", "jsut"), ("T_1", "駅は:どこ", "jsut")],
        [],
    )


def test_festival_voices_are_speakers_and_their_originals_are_left(tmp_path):
    tree = {f"{v}/{kind}/a1.wav": "" for v in ("awb", "slt") for kind in ("orig", "wav")}
    tree |= {f"{v}/etc/txt.done.data": '( a1 "Good day" )\n( a2 "Lost" )' for v in ("awb", "slt")}
    clips, skips = read(tmp_path, tree)
    assert [(c.speaker, c.audio.parent.name) for c in clips] == [("awb", "wav"), ("slt", "wav")]
    assert [(skip.line, skip.reason) for skip in skips] == [(2, "no audio")] * 2


KALDI = {
    "audio/one.flac": "",
    "data/train/wav.scp": "r1 audio/one.flac\nr2 touch ran; flac -cd audio/one.flac |\n",
    "data/train/segments": "u1 r1 0.5 2\n../u2 r1 61 -1\nu3 r2 0 1\nu4 r1 2 1\nu5 r3 0 1\nu7 r1",
    "data/train/text": "u1 Good day\n../u2\tBye\nu3 Piped\nu4 Back\nu5 Lost\nu6 Uncut\nu1 Again",
    "data/train/utt2spk": "u1 anna\n../u2 bo\n",
}


@pytest.mark.parametrize("path", [".", "data/train", "data/train/text", "data/train/wav.scp"])
def test_kaldi_segments_are_read_and_no_command_is_run(tmp_path, monkeypatch, path):
    monkeypatch.chdir(build(tmp_path, KALDI))
    clips, skips, _ = read_corpus(find_metadata(tmp_path / path))
    assert [(c.id, c.text, c.speaker, c.segment) for c in clips] == [
        ("u1", "Good day", "anna", Segment(0.5, 1.5)),
        ("_._u2", "Bye", "bo", Segment(61)),
    ]
    assert [(skip.id, skip.reason) for skip in skips] == [
        ("u3", "piped command"),
        ("u4", "unreadable row"),
        ("u5", "no audio"),
        ("u6", "no audio"),
        ("u1", "repeated id"),
        ("u7", "no transcript"),
    ]
    assert not list(tmp_path.rglob("ran"))


def test_kaldi_clips_that_are_their_own_speakers_have_one(tmp_path):
    tree = {"a.wav": "", "wav.scp": "a a.wav", "text": "a Good day", "utt2spk": "a a"}
    assert summary(read(tmp_path, tree)) == ([("a", "Good day", "default")], [])


@pytest.mark.parametrize(
    ("lines", "text", "segment"),
    [
        ("0.00\t3.00\tGood day\n", "Good day", None),
        ("0,500000\t2,000000\tGood day\n\\\t100.0\t900.0\n", "Good day", Segment(0.5, 1.5)),
        ("1.5\t9.0\tday\n\n1.0\t1.5\tGood\n0.0\t1.0\t\n", "Good day", Segment(1)),
        ("1.0\t1.0\tGood day\n", "Good day", None),
        ("0 24000 Good day\n", "Good day", None),
        ("0 900 sil\n900 9000 Good\n9000 24000 day\n", "Good day", None),
        ("Take two\nStart\tEnd\tLabel\n0.0\t3.0\tGood day", "Good day", None),
        ('0.0,3.0,"Good, day"', "Good, day", None),
        ('"0.0","3.0","Good, day"', "Good, day", None),
        ("1,000,000 came", "1,000,000 came", None),
        ("1.5, 2.5 or more", "1.5, 2.5 or more", None),
        ("1,000 2,000 or more", "1,000 2,000 or more", None),
        ("1914 1918 were the years", "1914 1918 were the years", None),
        ("1.5 2.5 3.5", "1.5 2.5 3.5", None),
    ],
)
def test_numbers_before_a_label_are_times(tmp_path, lines, text, segment):
    soundfile.write(tmp_path / "a.wav", [0.0] * 24_000, 8000)
    [clip], _ = read(tmp_path, {"a.txt": lines})
    assert (clip.text, clip.segment) == (text, segment)


@pytest.mark.parametrize("lines", ["0\t1\tGood\nday", "n/a\t1\tGood\n1\t2\tday"])
def test_a_label_that_has_lost_its_times_is_not_left_out(tmp_path, lines):
    result = read(tmp_path, {"a.wav": "", "a.txt": lines})
    assert summary(result) == ([], [("a", "unreadable transcript")])


def test_timed_phones_are_not_spoken_as_words(tmp_path):
    phones = enumerate(["pau", "g", "uh", "d", "d", "ey", "pau"])
    lines = "".join(f"{n}000000 {n + 1}000000 {phone}\n" for n, phone in phones)
    assert summary(read(tmp_path, {"a.wav": "", "a.lab": lines}))[1] == [("a", "text in phones")]


def test_timit_speakers_are_people_and_not_regions(tmp_path):
    folders = ("TRAIN/DR1/FAB0", "TRAIN/DR1/MCD0", "TEST/DR2/FEF0")
    tree = {f"{f}/SA1.{kind}": "0 39325 Good day" for f in folders for kind in ("WAV", "TXT")}
    assert {clip.speaker for clip in read(tmp_path, tree)[0]} == {"FAB0", "MCD0", "FEF0"}


def test_kaldi_segments_of_one_recording_are_prepared_as_their_clips_would_be(corpus, tmp_path):
    originals = prepare(DataConfig(path=corpus))
    tree, parts, start = {"wav.scp": "all all.aiff", "text": "", "segments": ""}, [], 0
    for clip in originals.sources.values():
        parts.append(read_recording(clip.audio, 22_050).samples)
        tree["text"] += f"{clip.id} {clip.text}\n"
        tree["segments"] += f"{clip.id} all {start} {(start := start + len(parts[-1]) / 22_050)}\n"
    folder = build(tmp_path / "kaldi", tree)
    soundfile.write(folder / "all.aiff", np.concatenate(parts), 22_050, "PCM_24")
    cut = prepare(DataConfig(path=folder))
    for ours, theirs in zip(cut.clips, originals.clips, strict=True):
        assert (ours.id, ours.words) == (theirs.id, theirs.words)
        np.testing.assert_allclose(cut.mel(ours), originals.mel(theirs), atol=0.05)
