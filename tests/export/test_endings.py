"""The sentences here are model-written."""

import pytest
import torch
from piper.phoneme_ids import phonemes_to_ids
from piper.phonemize_espeak import EspeakPhonemizer

from fastspeech.export.endings import Endings
from fastspeech.export.piper.phonemes import espeak_voice, phoneme_ids, spellings
from fastspeech.export.piper.tokenizer import Tokenizer
from fastspeech.text import PAUSES, SymbolTable, split_words, transcribe
from fastspeech.text.intonation import Label, labels_for

ENGLISH = {
    Label.FALL: """It is raining. | What a day! | Who knows. | Do come in. | When you go, call me.
        | What is it? | What time is it? | What's that? | What are you doing? | What about me?
        | Where are we? | Where did you go? | Where's the key? | When does it open? | Why?
        | Why not? | Who is there? | Who'll come? | Whose coat is this? | Which one do you want?
        | How are you? | How many are there? | How'd it go? | And why is that? | To whom?
        | To what end? | For how long? | But then what happened? | So, what do you think?
        | At what age? | If it rains, where shall we go? | Is it here, or where is it?
        | George, what have you done? | Since when? | Or what else? | WHAT IS IT?""",
    Label.RISE: """Is it raining? | Are you sure? | Do you know what it is? | Can I help?
        | Did she say why? | You did what? | Really? | Whatever for? | However did you know?
        | And you? | Coffee? | Isn't it late? | When you go, will you call? | Well, is it?
        | When it rains, does it leak? | What if I go, would that help? | Was it a dream?
        | When he came, was he alone? | Where it bends, can you see it? | Howard is here?
        | When we land, are all of us staying? | In the morning? | Somewhere else? | And?
        | When it fails, does not the light go out?""",
    Label.NONE: "What is it, | And then,",
}
TEXTS = {
    "en-us": ENGLISH,
    "en-gb": ENGLISH,
    "de": {
        Label.FALL: "Es regnet. | Was ist das? | Und warum nicht? | Mit wem sprichst du? "
        "| Anna, wo bist du? | Wer ist da? | Seit wann?",
        Label.RISE: "Regnet es? | Weißt du das? | Und du? | Wasser?",
    },
    "nl": {
        Label.FALL: "Het regent. | Wat is dat? | Wat doe je? | Met wie ga je? | Waar ben je?",
        Label.RISE: "Regent het? | Ga je mee? | En jij?",
    },
    "fr": {
        Label.FALL: "Il pleut. | Où est la gare ? | Quand est-il parti ? | Comment allez-vous ? "
        "| Qu'est-ce que tu fais ? | Avec qui ? | Quelles idées ?",
        Label.RISE: "Tu viens ? | Est-ce que tu viens ? | Et toi ?",
    },
    "es": {
        Label.FALL: "Llueve. | ¿Qué es eso? | ¿De dónde eres? | ¿Y quién vino? | ¿Por qué no? "
        "| ¿Cuántos años tienes? | ¿Quién puede? | ¿Con quién vas?",
        Label.RISE: "¿Llueve? | ¿Vienes mañana? | ¿Y tú?",
    },
    "it": {
        Label.FALL: "Piove. | Dove sei? | E chi viene? | Da quanto tempo? | Che ore sono?",
        Label.RISE: "Piove? | Vieni domani? | E tu?",
    },
    "pl": {Label.NONE: "Pada deszcz. | Gdzie jesteś? | Pada?"},
}


@pytest.fixture(scope="module", params=TEXTS)
def labelled(request):
    """A language, its symbols, and each text with its phones and the front end's labels."""
    language, rows = request.param, []
    for ending, texts in TEXTS[language].items():
        for text in map(str.strip, texts.split("|")):
            words = split_words(text, language)[0]
            phones = transcribe(words, language).phones
            rows.append((text, phones, labels_for(words, phones, language).tolist()))
            assert rows[-1][2][-1] == ending, text
    symbols = sorted({*PAUSES, *(phone.symbol for _, phones, _ in rows for phone in phones)})
    return language, SymbolTable(symbols), rows


def test_tokens_get_the_front_ends_labels(labelled):
    language, symbols, rows = labelled
    endings = Endings(symbols.symbols, language)
    wrong = [
        text
        for text, phones, labels in rows
        if endings(torch.from_numpy(symbols.encode(phones))).tolist() != labels
    ]
    assert not wrong


def test_pipers_phonemes_get_the_front_ends_endings(labelled):
    language, symbols, rows = labelled
    table, phonemizer = spellings(symbols.symbols, language), EspeakPhonemizer()
    ids = {point: [index] for point, index in phoneme_ids(table).items()}
    tokenizer, endings, wrong = Tokenizer(symbols, table), Endings(symbols.symbols, language), []
    for text, _, labels in rows:
        [phonemes] = phonemizer.phonemize(espeak_voice(language), text)
        tokens, _ = tokenizer(torch.tensor(phonemes_to_ids(phonemes, ids)))
        if endings(tokens)[-1] != labels[-1]:
            wrong.append((text, "".join(phonemes)))
    assert not wrong


def test_sounds_that_a_voice_lacks_get_no_notice(caplog):
    Endings([*PAUSES, *"aeiptks"], "en-us")
    assert not caplog.records
