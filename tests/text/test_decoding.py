import pytest

from fastspeech.errors import TextError
from fastspeech.text import decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("text", ["a1|The café’s naïve owner\n", "a1|Plain words\n"])
def test_usual_encodings_are_read(text, encoding):
    assert decode(text.encode(encoding), "file") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize(
    "text", ["Café", "Straße", "“Hi”", "été", "Hello £5", "It’s a naïve idea."]
)
def test_one_word_is_not_taken_for_another_encoding(text, encoding):
    assert decode(text.encode(encoding), "file") == text


def test_binary_data_is_not_text():
    with pytest.raises(TextError, match="not a text file"):
        decode(b"RIFF\x24\x08\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x81\xd8\x00", "a.wav")
