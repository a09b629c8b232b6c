import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from fastspeech.audio.features.pitch import track_pitch
from fastspeech.cli import main
from fastspeech.config import EvaluateConfig
from fastspeech.errors import ConfigError
from fastspeech.evaluation import mos, report, scoring, selection, similarity
from fastspeech.evaluation.pitch import pitch_span
from fastspeech.evaluation.run import was_trained_on
from fastspeech.preparation import clip_audio, prepare
from fastspeech.synthesis import Voice
from fastspeech.training.dataset import split
from fastspeech.voice import VoiceFile


class StandIn:
    name = "stand-in"

    def __init__(self, *_):
        pass

    def hear(self, audio, sample_rate):
        return "Good <b>morning"

    def score(self, audio, sample_rate):
        return 1 + float(audio.std())

    def embed(self, audio, sample_rate):
        return np.array([np.cos(len(audio)), np.sin(len(audio))])


@pytest.fixture
def evaluate(run, tmp_path, monkeypatch):
    monkeypatch.setattr("fastspeech.evaluation.run.Listener", StandIn)
    monkeypatch.setattr(mos, "MosPredictor", StandIn)
    monkeypatch.setattr(similarity, "SpeakerEncoder", StandIn)
    out = tmp_path / "out"

    def call(*arguments, lines=None, code=0):
        if lines is not None:
            (tmp_path / "lines.txt").write_text(lines, encoding="utf-16")
            arguments += (f"text_file={tmp_path}/lines.txt",)
        assert main(["evaluate", f"ckpt={run}", f"out={out}", *arguments]) == code
        if not code:
            return json.loads((out / "scores.json").read_text()), (out / "report.html").read_text()

    return call


def changed(run, path, **changes):
    replace(VoiceFile.load(run), **changes).save(path)
    return f"ckpt={path}"


def test_lines_are_scored_worst_first_and_escaped(evaluate, capsys):
    scores, page = evaluate(lines="Good b morning.\n\n...\nA <script> day.\r\nGood b evening.\n")
    assert [s["id"] for s in scores["sentences"]] == ["line 4", "line 5", "line 1"]
    assert (scores["version"], scores["voice"]["wer"], scores["recordings"]) == (1, 4 / 9, None)
    assert [skip["id"] for skip in scores["skipped"]] == ["line 3"]
    assert "<script" not in page and "A &lt;script&gt; day." in page
    assert "<del>evening</del> <ins>morning</ins>" in page
    assert page.count('src="data:audio') == page.count('src="data:image') == 3
    output = capsys.readouterr()
    assert "44.4%" in output.out and "Skipped 1" in output.err


def test_markup_anywhere_in_a_line_is_not_counted_as_its_words(evaluate):
    scores, _ = evaluate(lines='Good b <break time="0.1s"/> morning.')
    assert (scores["voice"]["words"], scores["voice"]["wer"]) == (3, 0)


def test_a_long_speaker_may_be_named_by_its_start(evaluate, run, tmp_path):
    speaker = replace(VoiceFile.load(run).speakers[0], name="0123abcd" * 16)
    ckpt = changed(run, tmp_path / "hashed.safetensors", speakers=(speaker,))
    scores, _ = evaluate(ckpt, "speaker=0123abcd", lines="No.")
    assert list(scores["speakers"]) == [speaker.name]


def test_the_bundled_sentences_are_the_default(evaluate):
    scores, _ = evaluate("clips=1", "recogniser=none")
    assert scores["sentences"][0]["text"].startswith("The postman")
    assert "1 of the 50 bundled" in scores["selection"] and scores["voice"]["wer"] is None


@pytest.mark.parametrize("vocoder", ["auto", "griffin_lim"])
def test_recordings_are_scored_beside_the_voice(evaluate, data, vocoder):
    scores, page = evaluate(f"data.path={data.path}", "clips=2", f"vocoder={vocoder}")
    [held] = split(prepare(data))[1]
    assert [s["id"] for s in scores["sentences"] if s["trained_on"] is False] == [held.id]
    assert "trained on the other 1" in scores["selection"] and scores["held_out"]["count"] == 1
    voice, recordings = scores["voice"], scores["recordings"]
    assert 0 < 2 * recordings["mcd_db"] < voice["mcd_db"]
    assert recordings["duration_error_ms"] == 0 < voice["duration_error_ms"]
    assert recordings["pitch_error_semitones"] < 1 and 150 < recordings["median_pitch_hz"] < 300
    assert page.count('src="data:audio') == 6


def test_enough_held_out_clips_are_scored_alone(evaluate, data, run, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "_ENOUGH_HELD_OUT", 1)
    alone = shutil.copy(run / "voice.safetensors", tmp_path)
    scores, _ = evaluate(f"data.path={data.path}", f"ckpt={alone}")
    assert scores["count"] == 1 and "held them all out" in scores["selection"]


def test_another_corpus_may_have_been_trained_on(run, data):
    corpus, stored = prepare(data), VoiceFile.load(run)
    config = EvaluateConfig(ckpt=run, out=run, data=data)
    corpus.content, corpus.clips = "another", corpus.clips[1:]
    for ckpt in (run, run / "checkpoints/gone.safetensors"):
        assert not was_trained_on(ckpt, stored, corpus)
    sentences, words = selection.choose_clips(config, stored, corpus, is_own=False)
    assert {s.trained_on for s in sentences} == {None} and "may have trained" in words


def test_each_clip_is_read_by_its_own_speaker(run):
    stored = VoiceFile.load(run)
    two = replace(stored, speakers=tuple(replace(stored.speakers[0], name=n) for n in "ab"))
    assert selection._speakers({"a", "b"}, two, None) == {"a": "a", "b": "b"}
    assert selection._speakers({"c"}, two, "b") == {"c": "b"}
    assert selection._speakers({"c"}, stored, None) == {"c": "default"}
    with pytest.raises(ConfigError, match="lacks the corpus's speakers c"):
        selection._speakers({"a", "c"}, two, None)


def test_the_page_keeps_the_worst_and_says_what_it_leaves_out(evaluate, monkeypatch):
    monkeypatch.setattr(scoring, "MAX_SHOWN", 1)
    monkeypatch.setitem(report.LIMITS, "listed", 1)
    scores, page = evaluate(lines="Good b morning.\nNo.\nGood morning.")
    assert page.count("<article>") == 1 and "1. <bdi>No.</bdi>" in page
    assert "1 more sentences are left out" in page and scores["count"] == 3
    monkeypatch.setitem(report.LIMITS, "bytes", 100)
    assert "data:audio" not in evaluate(lines="No.")[1]


@pytest.mark.parametrize(
    ("argument", "lines", "code", "message"),
    [
        ("clips=0", None, 2, "clips must be at least 1"),
        ("data.path=corpus", "Hello.", 2, "not both"),
        ("text_file=absent.txt", None, 1, "absent.txt is not a file"),
        ("clips=1", " \n\n", 1, "is empty"),
        ("clips=1", "?!", 1, "None of the 1 sentences"),
        ("speaker=nobody", None, 2, "No speaker 'nobody'"),
        ("vocoder=absent", "Hi.", 2, "vocoder=absent does not exist"),
        ("data.language=de", None, 2, "This voice speaks en-us"),
    ],
)
def test_mistakes_are_named(evaluate, tmp_path, capsys, argument, lines, code, message):
    evaluate(argument, lines=lines, code=code)
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_foreign_voice_needs_its_own_sentences(evaluate, run, tmp_path, capsys):
    evaluate(changed(run, tmp_path / "de.safetensors", language="de"), code=1)
    assert "Give text_file= or data.path=" in capsys.readouterr().err


def test_an_audit_is_not_written_over(evaluate, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.html").write_text("An audit")
    evaluate(code=2)
    assert (tmp_path / "out/report.html").read_text() == "An audit"


def test_the_opinion_score_is_of_the_voice_and_of_the_recordings(evaluate, data):
    scores, page = evaluate(f"data.path={data.path}", "clips=2")
    corpus = prepare(data)
    clips = [clip for clip in corpus.clips if clip.id in [s["id"] for s in scores["sentences"]]]
    expected = sum(1 + clip_audio(corpus, clip).std() for clip in clips) / 2
    assert scores["recordings"]["mos"] == pytest.approx(expected, abs=1e-3)
    assert scores["recordings"]["vocoded_mos"] == pytest.approx(expected, abs=0.03)
    assert scores["recordings"]["pitch_error_semitones"] < 0.5  # through the voice's renderer
    assert scores["voice"]["mos"] > 1 and "Predicted opinion score" in page


def test_with_no_judge_there_is_a_notice_and_no_score(evaluate, monkeypatch, capsys):
    monkeypatch.setattr(mos, "is_installed", lambda _: False)
    assert evaluate(lines="Good morning.")[0]["voice"]["mos"] is None
    assert "needs the mos extra" in capsys.readouterr().err


def test_likeness_is_of_the_voice_and_of_the_original_recordings(evaluate, data, run, capsys):
    scores, page = evaluate(f"data.path={data.path}", "clips=3")
    corpus, voice, cosines, spans = prepare(data), Voice.load(run), [], []
    recordings = {clip.id: clip_audio(corpus, clip) for clip in corpus.clips}
    for sentence in scores["sentences"]:
        pair = voice.speak(sentence["text"]).audio, recordings[sentence["id"]]
        others = [audio for name, audio in recordings.items() if name != sentence["id"]]
        centre = sum(StandIn().embed(audio, 0) for audio in others)
        cosines += [[StandIn().embed(audio, 0) @ centre / np.hypot(*centre) for audio in pair]]
        spans += [[pitch_span(track_pitch(audio, corpus.settings)) for audio in pair]]
        if sentence["trained_on"] is False:
            assert scores["held_out"]["voice"].items() <= sentence["voice"].items()

    def check(group, cosines, spans):
        columns = group["voice"], group["recordings"]
        found = [column[key] for key in ("similarity", "pitch_range") for column in columns]
        assert found == pytest.approx([*cosines, spans[0] / spans[1], 1], abs=1e-3)

    for each in zip(scores["sentences"], cosines, spans, strict=True):
        check(*each)
    for group in (scores, scores["speakers"]["default"]):
        check(group, np.mean(cosines, axis=0), np.median(spans, axis=0))
    assert re.search(r"Speaker similarity .*\n.*\nPitch range +\d+% +100%", capsys.readouterr().out)
    figures = re.findall(r"<figcaption><b>(.*?)</b>(.*?)</figure>", page, re.DOTALL)[:3]
    assert [caption for caption, _ in figures] == ["Voice", "Recording", "Recording, vocoded"]
    first = scores["sentences"][0]
    shown = first["voice"]["mos"], first["recordings"]["mos"], first["recordings"]["vocoded_mos"]
    for (_, figure), opinion in zip(figures, shown, strict=True):
        assert f"score {opinion:.2f}" in figure and "Speaker similarity" in figure
    assert ["Pitch range" in figure for _, figure in figures] == [True, True, False]


def test_likeness_needs_recordings(evaluate, capsys):
    scores, page = evaluate("similarity=true", lines="Good morning.")
    assert scores["voice"]["similarity"] is scores["voice"]["pitch_range"] is None
    assert "Give data.path=" in capsys.readouterr().err and "Pitch range" not in page


def test_pitch_range_needs_no_extra(evaluate, data, monkeypatch, capsys):
    monkeypatch.setattr(similarity, "is_installed", lambda _: False)
    scores, _ = evaluate(f"data.path={data.path}", "clips=1")
    assert scores["voice"]["similarity"] is None and scores["recordings"]["pitch_range"] == 1
    assert "needs the similarity extra" in capsys.readouterr().err
