from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch

from fastspeech import audio
from fastspeech.cli import main
from fastspeech.errors import ConfigError, CorpusError
from fastspeech.export import mels
from fastspeech.model.inference import teacher_forced_mels
from fastspeech.model.loading import load_model
from fastspeech.preparation import prepare
from fastspeech.training.dataset import Dataset
from fastspeech.voice import VoiceFile

from ..helpers import read_metadata, write_metadata


def listed(path):
    return [row.partition("|")[0] for row in path.read_text(encoding="utf-8").splitlines()]


def test_each_mel_is_teacher_forced_and_matches_its_audio(run, data, tmp_path):
    command = ["export", f"ckpt={run}", "format=mels", f"data.path={data.path}", f"out={tmp_path}"]
    assert main(command) == 0
    corpus, voice = prepare(data), VoiceFile.load(run)
    training, validation = listed(tmp_path / "training.txt"), listed(tmp_path / "validation.txt")
    assert validation and sorted(training + validation) == [clip.id for clip in corpus.clips]

    model, dataset = load_model(voice).eval(), Dataset(corpus, corpus.clips, voice)
    for index, clip in enumerate(corpus.clips):
        mel = np.load(tmp_path / "mels" / f"{clip.id}.npy")
        with torch.no_grad():
            [alone] = teacher_forced_mels(model, dataset.batch([index]))
        assert mel.dtype == np.float32
        assert np.abs(mel - alone.T.numpy()).mean() < 1e-3
        assert np.abs(mel.T - corpus.mel(clip)).mean() < 0.8 * corpus.mel(clip).astype("f4").std()

        path = tmp_path / "wavs" / f"{clip.id}.wav"
        samples, rate = soundfile.read(path, dtype="float32")
        assert (rate, soundfile.info(path).subtype) == (22_050, "PCM_16")
        assert len(samples) == 256 * mel.shape[1]
        heard = audio.log_mel(audio.magnitudes(samples, voice.mel), corpus.filterbank)
        assert np.abs(heard - corpus.mel(clip)).mean() < 0.05


def test_a_second_export_leaves_out_a_clip_that_hifigan_fails_on(run, data, tmp_path, monkeypatch):
    voice = VoiceFile.load(run)
    mels.write_mels(voice, data, tmp_path)
    first, *others = listed(tmp_path / "training.txt")
    monkeypatch.setattr(
        mels, "_SEGMENT_SAMPLES", soundfile.info(tmp_path / f"wavs/{first}.wav").frames
    )
    mels.write_mels(voice, data, tmp_path)
    assert listed(tmp_path / "training.txt") == others


def test_a_speaker_that_the_voice_lacks_is_named(random_voice, data, tmp_path):
    with pytest.raises(CorpusError, match="speakers default; it has a, b, c"):
        mels.write_mels(random_voice, data, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_language_is_that_of_the_voice(random_voice, data, tmp_path, monkeypatch):
    def prepare(config):
        raise LookupError(config.language)

    german = replace(random_voice, language="de")
    monkeypatch.setattr(mels, "prepare", prepare)
    with pytest.raises(LookupError, match=r"^de$"):
        mels.write_mels(german, data, tmp_path)
    with pytest.raises(ConfigError, match="speaks de"):
        mels.write_mels(german, replace(data, language="fr"), tmp_path)


def test_recordings_are_never_written_over(run, corpus, data, capsys):
    for path, message in ((corpus, "inside the corpus"), (data.path, "holds other files")):
        assert main(["export", f"ckpt={run}", "format=mels", f"data.path={path}", f"out={corpus}"])
        assert message in capsys.readouterr().err
    assert sorted(path.name for path in corpus.iterdir()) == ["metadata.csv", "wavs"]


def test_a_second_export_replaces_only_what_the_first_wrote(run, data, corpus, tmp_path):
    voice, out = VoiceFile.load(run), tmp_path / "out"
    mels.write_mels(voice, data, out)
    (out / "wavs/mine.wav").write_text("mine")
    lists = (out / "training.txt").read_text()
    (out / "training.txt").write_text("corrected")
    with pytest.raises(ConfigError, match=r"training\.txt, which fastspeech has no record"):
        mels.write_mels(voice, data, out)
    assert (out / "training.txt").read_text() == "corrected"
    with pytest.raises(ConfigError, match="replace its corpus"):
        mels.write_mels(voice, replace(data, path=out / "wavs"), out)

    (out / "training.txt").write_text(lists)
    gone, *rows = read_metadata(corpus)
    write_metadata(corpus, rows)
    mels.write_mels(voice, replace(data, path=corpus), out)
    assert (out / "wavs/mine.wav").read_text() == "mine"
    assert not list(out.glob(f"*/{gone[0]}.*"))
    assert len(list(out.glob("mels/*"))) == len(rows)


@pytest.mark.parametrize("text", ['{"names": ["a"]}', "[]", "not JSON"])
def test_another_programs_export_json_is_kept(random_voice, data, tmp_path, text):
    (tmp_path / "export.json").write_text(text)
    with pytest.raises(ConfigError, match="holds other files"):
        mels.write_mels(random_voice, data, tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == [text]


def test_ids_become_distinct_names_in_one_folder():
    names = mels.file_names(["a/1", "a_1", "A_1", "a_1-2", "../b|é.x"])
    assert list(names.values()) == ["a_1", "a_1-2", "A_1-3", "a_1-2-2", "___b_é_x"]
