import base64
import copy
import io
import re
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from PIL import Image
from scipy.signal import fftconvolve

from fastspeech.audit import examine, report, write_audit
from fastspeech.audit.coverage import scarce_phones
from fastspeech.audit.findings import rank
from fastspeech.cli import main
from fastspeech.common import files
from fastspeech.config import DataConfig
from fastspeech.corpus import Skip
from fastspeech.preparation import prepare

from ..helpers import python, read_jsonl, read_metadata, write_metadata

CLIPS = 30
MARKUP = '</p><script>alert("x")</script><b onclick=y>&amp; {{ 7 * 7 }}'
SWAPPED = {"demo-003", "demo-004"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def files(self, kind):
        urls = [attributes["src"] for tag, attributes in self.tags if tag == kind]
        return [io.BytesIO(base64.b64decode(url.partition(";base64,")[2])) for url in urls]


def read_rows(folder):
    return read_jsonl(folder / "clips.jsonl")


def read_page(folder):
    return Page((folder / "report.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """Demo clips with one fault of each kind."""
    demo, folder = files.bundled("data/demo"), tmp_path_factory.mktemp("faulty")
    texts = {row[0]: row[-1] for row in read_metadata(demo)[:CLIPS]}
    texts["demo-003"], texts["demo-004"] = texts["demo-004"], texts["demo-003"]
    (wavs := folder / "wavs").mkdir()
    for name in texts:
        shutil.copy(demo / "wavs" / f"{name}.ogg", wavs)

    def spoil(name, change):
        samples, rate = soundfile.read(wavs / f"{name}.ogg")
        (wavs / f"{name}.ogg").unlink()
        soundfile.write(wavs / f"{name}.wav", change(samples, rate), rate)

    random = np.random.default_rng(0)
    echo = np.append(1, random.normal(0, 0.03, 11_000) * np.logspace(0, -3, 11_000))

    def pause(samples, rate):
        middle = samples[rate : 2 * rate - rate % 50].reshape(50, -1)
        quietest = rate + middle.shape[1] * middle.var(axis=1).argmin()
        return np.insert(samples, quietest, np.zeros(2 * rate))

    spoil("demo-005", lambda samples, rate: np.clip(samples / np.abs(samples).max() * 3, -1, 1))
    spoil("demo-006", pause)
    spoil("demo-008", lambda samples, rate: np.pad(samples, (4 * rate, 0)))
    spoil("demo-009", lambda x, rate: x + 0.01 * np.sin(2 * np.pi * 60 * np.arange(len(x)) / rate))
    spoil("demo-010", lambda x, rate: x + random.normal(0, 0.1 * x.std(), len(x)))
    spoil("demo-011", lambda x, rate: soxr.resample(soxr.resample(x, rate, 8000), 8000, rate))
    spoil("demo-012", lambda x, rate: np.diff(x))
    spoil("demo-013", lambda x, rate: fftconvolve(x, echo)[: len(x)] / 2)
    shutil.copy(wavs / "demo-007.ogg", wavs / "copy.ogg")
    (wavs / "broken.wav").write_text("not audio")
    texts |= {"copy": texts["demo-007"], "absent": "Café closed.", "broken": "Good day."}
    write_metadata(folder, texts.items())
    return folder


@pytest.fixture(scope="module")
def audited(faulty, tmp_path_factory):
    out, before = tmp_path_factory.mktemp("audit") / "new", sorted(faulty.rglob("*"))
    assert main(["audit", f"data.path={faulty}", f"out={out}"]) == 0
    assert sorted(faulty.rglob("*")) == before
    return out


@pytest.fixture
def prepared(faulty):
    return prepare(DataConfig(path=faulty))


@pytest.mark.slow
def test_every_row_is_accounted_for_in_its_order(audited, faulty):
    rows, written = read_rows(audited), read_metadata(faulty)
    assert [[row["id"], row["text"]] for row in rows] == written
    assert [row["line"] for row in rows] == list(range(1, len(written) + 1))
    assert len({tuple(row) for row in rows}) == 1
    assert [row["status"] for row in rows] == ["ok"] * (CLIPS + 1) + ["skipped"] * 2
    assert [bool(row["reason"]) for row in rows] == [False] * (CLIPS + 1) + [True] * 2
    for row in rows[:-2]:
        assert row["seconds"] == pytest.approx(soundfile.info(row["audio"]).duration, abs=1e-3)


def test_each_fault_is_flagged_and_swapped_transcripts_come_first(audited):
    rows = sorted(read_rows(audited)[:-2], key=lambda row: row["rank"])
    assert {row["id"] for row in rows[:2]} == SWAPPED

    def flagged(name):
        return {row["id"] for row in rows if name in row["flags"]}

    assert flagged("mismatch") == SWAPPED
    assert flagged("clipping") == {"demo-005"}
    assert flagged("long silence") == {"demo-006", "demo-008"}
    assert flagged("duplicate audio") == flagged("duplicate text") == {"demo-007", "copy"}
    for name, clip in (("hum", "demo-009"), ("noise", "demo-010"), ("narrow band", "demo-011")):
        assert flagged(name) == {clip}
    unlike = flagged("unlike the rest") - {"demo-005", "demo-010", "demo-011"}  # these are, too
    assert unlike == {"demo-012", "demo-013"}


def test_rows_keep_the_keys_and_types_of_their_version(audited):
    stored = read_rows(Path(__file__).with_name("version-2"))
    rows = {row["id"]: row for row in read_rows(audited)}
    for row in stored:
        assert rows[row["id"]]["version"] == row["version"]
        assert {key: type(value) for key, value in rows[row["id"]].items()} == {
            key: type(value) for key, value in row.items()
        }


def test_the_page_holds_each_suspect_with_its_picture_and_sound(audited):
    page = read_page(audited)
    rows = sorted(read_rows(audited)[:-2], key=lambda row: row["rank"])[: len(page.files("audio"))]
    assert len(rows) >= 8
    for row, sound, picture in zip(rows, page.files("audio"), page.files("img"), strict=True):
        samples, rate = soundfile.read(sound)
        assert len(samples) / rate == pytest.approx(row["kept_seconds"], abs=0.1)
        assert samples.std() > 0.02
        frames, bands = Image.open(picture, formats=["JPEG"]).size
        assert (bands, frames) == (80, pytest.approx(row["kept_seconds"] * rate / 256, abs=1))
        assert f"{row['rank']}. {row['id']}" in page.text and row["text"] in page.text
    assert sum(tag == "svg" for tag, _ in page.tags) == 4
    assert "unreadable audio: 1" in page.text
    links = [
        value for _, given in page.tags for key, value in given.items() if key in ("src", "href")
    ]
    assert all(link.startswith(("data:", "#")) for link in links)


def test_nothing_from_the_corpus_becomes_markup(prepared, tmp_path):
    def shape(text):
        corpus, first = copy.copy(prepared), prepared.clips[0]
        words = (text, *first.words[1:])
        corpus.clips = [replace(first, id=text, speaker=text, words=words)]
        corpus.sources = {text: replace(prepared.sources[first.id], text=text)}
        corpus.skips = [Skip(1, text, "empty text", text, text + "\u2028\udcff", text)]
        write_audit(corpus, tmp_path, text)
        return [(tag, list(attributes)) for tag, attributes in read_page(tmp_path).tags]

    assert shape("plain") == shape(MARKUP)
    assert read_page(tmp_path).text.count(MARKUP) >= 8
    assert [row["text"] for row in read_rows(tmp_path)] == [MARKUP + "\u2028\udcff", MARKUP]


def test_the_page_does_not_grow_with_the_corpus_and_says_what_it_leaves_out(prepared, monkeypatch):
    monkeypatch.setattr(report, "clip_audio", lambda corpus, clip: np.zeros(1000))  # for speed
    shortest = min(examine(prepared), key=lambda finding: finding.clip.frames)
    source = replace(prepared.sources[shortest.clip.id], text="long " * 1000)

    def page(count):
        corpus = copy.copy(prepared)
        corpus.clips = [replace(shortest.clip, id=f"c{i}", speaker=f"s{i}") for i in range(count)]
        corpus.sources = {clip.id: source for clip in corpus.clips}
        corpus.skips = [Skip(i, f"x{i}", "empty text", "no words") for i in range(count)]
        findings = rank([replace(shortest, clip=clip) for clip in corpus.clips])
        return report.render(corpus, findings, "many")

    small, large = page(300), page(3000)
    assert len(large) < 1.01 * len(small)
    left_out = re.findall(r"([\d,]+) more ([a-z ]+) are left out", large)
    assert left_out == [("2,980", "rows"), ("2,970", "speakers"), ("2,780", "flagged clips")]
    assert "(3,500 more characters)" in large


def test_rare_and_missing_sounds_come_with_a_word(prepared):
    clip = prepared.clips[0]
    prepared.clips = [clip] * 3
    heard = [phone for phone in prepared.phones(clip) if phone.word >= 0]
    symbols = [phone.symbol for phone in heard]
    scarce = {sound.symbol: sound for sound in scarce_phones(prepared)}
    assert (scarce["ʒ"].count, scarce["ʒ"].word) == (0, "measure")
    assert {s: sound.count for s, sound in scarce.items() if sound.count} == {
        s: 3 * symbols.count(s) for s in symbols if symbols.count(s) <= 3
    }
    for phone in heard:
        if symbols.count(phone.symbol) == 1:
            assert scarce[phone.symbol].word == clip.words[phone.word]


def test_a_corpus_with_no_usable_row_is_reported(corpus, tmp_path):
    for path in (corpus / "wavs").iterdir():
        path.write_bytes(b"")
    assert main(["audit", f"data.path={corpus}", f"out={tmp_path}"]) == 0
    assert [row["reason"] for row in read_rows(tmp_path)] == ["empty audio"] * 12
    assert "Every row is unusable" in read_page(tmp_path).text


@pytest.mark.parametrize("path", [".", "metadata.csv"])
@pytest.mark.parametrize("out", ["corpus", "corpus/audit", "link/audit"])
def test_the_corpus_is_never_written_to(corpus, tmp_path, path, out, capsys):
    (tmp_path / "link").symlink_to(corpus)
    assert main(["audit", f"data.path={corpus / path}", f"out={tmp_path / out}"]) == 2
    assert "inside the corpus" in capsys.readouterr().err
    assert len(list(corpus.iterdir())) == 2


def test_rows_of_several_metadata_files_say_which_is_theirs(tmp_path):
    for split in ("test", "train"):
        (tmp_path / "corpus" / split).mkdir(parents=True)
        (tmp_path / "corpus" / split / "metadata.csv").write_text("a|Hello.\nb|Goodbye.\n")
    assert main(["audit", f"data.path={tmp_path}/corpus", f"out={tmp_path}"]) == 0
    assert [(row["source"], row["line"]) for row in read_rows(tmp_path)] == [
        (f"{split}/metadata.csv", line) for split in ("test", "train") for line in (1, 2)
    ]
    assert "train/metadata.csv" in read_page(tmp_path).text


def test_the_report_of_an_evaluation_is_not_written_over(tmp_path, capsys):
    (tmp_path / "report.html").write_text("Scores")
    assert main(["audit", f"out={tmp_path}"]) == 2
    assert "another report.html" in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == "Scores"


@pytest.mark.slow
def test_it_imports_neither_torch_nor_matplotlib(faulty, audited, tmp_path):
    script = "import sys; sys.modules.update(torch=None, matplotlib=None)"
    script += "; import fastspeech.__main__"
    python("-c", script, "audit", f"data.path={faulty}", f"out={tmp_path}")
    assert read_rows(tmp_path) == read_rows(audited)
