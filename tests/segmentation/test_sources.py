import numpy as np
import pytest
import soundfile

from fastspeech.config import DataConfig
from fastspeech.errors import FastSpeechError
from fastspeech.segmentation.sources import find_sources


@pytest.fixture
def found(tmp_path):
    """Each recording's texts, among files with these names. A short one's name starts with s."""

    def find(names, path=".", **keys):
        for file in map(tmp_path.joinpath, names.split()):
            file.parent.mkdir(exist_ok=True)
            if file.suffix == ".wav":
                soundfile.write(file, np.zeros(8000 * (2 if file.name[0] == "s" else 61)), 8000)
            else:
                file.write_text("a|Good day.\n" if file.suffix == ".csv" else "Good day.\n")
        keys = {key: tmp_path / value if key == "script" else value for key, value in keys.items()}
        return {
            (source.speaker, source.name): " ".join(text.name for text in source.texts)
            for source in find_sources(tmp_path / path, DataConfig(**keys))
        }

    return find


@pytest.mark.parametrize(
    ("names", "path", "keys", "texts"),
    [
        ("a.wav a.txt b.txt", "a.wav", {}, {"a": "a.txt"}),
        ("a.wav a.txt a.en.srt", "a.wav", {}, {"a": "a.en.srt"}),
        ("a.wav a.txt a.srt", "a.txt", {}, {"a": "a.txt"}),
        ("a.wav b.wav b.txt story.md README.md", "a.wav", {}, {"a": "story.md"}),
        ("a.wav a.txt other/x.txt", "a.wav", {"script": "other/x.txt"}, {"a": "x.txt"}),
        ("a.wav b.wav a.srt x.txt y.txt", ".", {}, {"a": "a.srt", "b": "x.txt y.txt"}),
        ("a.wav b.wav t/a.txt t/b.txt", ".", {"script": "t"}, {"a": "a.txt", "b": "b.txt"}),
        ("a.wav b.wav a.txt todo.txt", ".", {"transcribe": True}, {"a": "a.txt", "b": ""}),
        ("s1.wav s2.wav script.txt", ".", {}, {"s1": "script.txt", "s2": "script.txt"}),
        ("s1.wav s1.vtt", ".", {}, {"s1": "s1.vtt"}),
        ("s1.wav s1.txt", ".", {"layout": "long"}, {"s1": "s1.txt"}),
        ("s1.wav s1.txt s2.wav s2.txt a.wav a.txt", ".", {}, {}),
        ("a.wav metadata.csv", ".", {}, {}),
        ("a.wav list.csv", ".", {}, {}),
    ],
)
def test_recordings_are_given_their_texts(found, names, path, keys, texts):
    assert found(names, path, **keys) == {("", name): own for name, own in texts.items()}


def test_folders_are_speakers(found):
    assert found("ann/a.wav ann/a.txt bo/a.wav bo/a.srt") == {
        ("ann", "ann_a"): "a.txt",
        ("bo", "bo_a"): "a.srt",
    }


@pytest.mark.parametrize(
    ("names", "keys", "message"),
    [
        ("a.wav", {}, "no transcript.*data.script.*data.transcribe=true"),
        ("a.wav a.docx", {}, "To use a.docx, save it as plain text"),
        ("a.wav x.txt y.txt", {}, "x.txt, y.txt. Set data.script"),
        ("a.wav", {"script": "x.txt"}, "x.txt does not exist"),
        ("a.wav a.pdf", {"script": "a.pdf"}, "Save it as plain text"),
    ],
)
def test_a_missing_or_doubtful_text_is_asked_for(found, names, keys, message):
    with pytest.raises(FastSpeechError, match=message):
        found(names, "a.wav", **keys)
