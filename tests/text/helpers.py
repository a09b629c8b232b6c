"""Short ways from a text to its words and phones."""

from fastspeech.text import read_sentences, split_words, transcribe
from fastspeech.text.markup.parsing import read_document


def sentences(text, language="en-us", text_format="auto"):
    """Read a text as a voice of 100 Hz does, and check that its words hold all of it."""
    document = read_document(text, language, lambda speaker: 100.0, text_format)
    found = list(read_sentences(document, language, None, None))
    assert sum(len(word.written) for words in found for word in words) == document.length
    return found


def words_of(text, language="en-us", text_format="auto"):
    return [word for words in sentences(text, language, text_format) for word in words]


def spelled(words):
    return " ".join(word.text + word.pause for word in words)


def spoken(text, language="en-us", text_format="auto"):
    return spelled(words_of(text, language, text_format))


def phones_of(text, language="en-us"):
    """Return a text's phones, without the pauses."""
    phones = transcribe(split_words(text, language)[0], language).phones
    return [phone for phone in phones if phone.word >= 0]


def symbols(text, language="en-us"):
    return [phone.symbol for phone in phones_of(text, language)]


def by_word(text, language="en-us"):
    """Return each word's symbols as one string."""
    phones = phones_of(text, language)
    words = range(phones[-1].word + 1)
    return ["".join(phone.symbol for phone in phones if phone.word == word) for word in words]
