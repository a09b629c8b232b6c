import tracemalloc

import numpy as np
import pytest

from fastspeech.errors import TextError
from fastspeech.synthesis import silences

TEXT = "{}We paid $4 {} to go, {} today{}".format(
    *(f'<break time="{s}s"/>' for s in (11, 20, 2, 12))
)


def test_a_long_break_gives_what_it_would_if_it_were_held_whole(each_head, monkeypatch):
    speech, parts = each_head.speak(TEXT), list(each_head.stream(TEXT))
    assert max(part.seconds for part in parts) < 10
    assert [part.spoken for part in parts if part.words] == [
        "We paid four dollars",
        "to go, today.",
    ]
    monkeypatch.setattr(silences, "_LONG_BREAK_SECONDS", 100)
    whole = each_head.speak(TEXT)
    np.testing.assert_array_equal(speech.audio, whole.audio)
    np.testing.assert_array_equal(speech.mel, whole.mel)
    assert speech.spoken == whole.spoken
    for tier in ("words", "phones", "written"):
        assert [(t.text, t.start, t.end) for t in getattr(speech, tier)] == [
            (t.text, pytest.approx(t.start), pytest.approx(t.end)) for t in getattr(whole, tier)
        ]


@pytest.mark.slow
def test_silence_takes_no_memory(voice, tmp_path):
    peaks = []
    for count in (1, 1, 6):
        tracemalloc.start()
        text = "Go" + '<break time="100s"/>' * count + "on."
        assert voice.speak_to_file(text, tmp_path / "a.flac") > 100 * count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


@pytest.mark.parametrize(
    ("text", "options", "limit"),
    [
        ("Go" + '<break time="300s"/>' * 3000, {}, "over 10 hours"),
        ("Go. " + "ab" * 500_000, {}, "over 10,000 characters with no space"),
        (f'<phoneme ph="{"ta" * 20_000}">x</phoneme>', {}, "over 1000 characters"),
        ("x", {"lexicon": {"x": f"/{'ta' * 20_000}/"}}, "over 1000 characters"),
    ],
    ids=["breaks", "no space", "phoneme", "lexicon"],
)
def test_a_text_past_a_limit_is_refused_before_any_is_spoken(voice, text, options, limit):
    with pytest.raises(TextError, match=limit):
        voice.stream(text, **options)
