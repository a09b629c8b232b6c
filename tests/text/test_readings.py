"""Texts from books, chats and devices, which a reader says otherwise than they look."""

import pytest

from fastspeech.common.notices import collecting

from .helpers import by_word, spoken, symbols


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("It froze.[3] Trade stopped.[12][13]", "It froze. Trade stopped."),
        ("Lyon[1, 2] is big,[a] and old.[citation needed]", "Lyon is big, and old."),
        ("It ended. [4] Then we left.", "It ended. Then we left."),
        ("It closed in May.² The mill¹² burnt.†", "It closed in May. The mill burnt."),
        ("“A house.”[^1]\n\n[^1]: Big.", "A house. Big."),
        ("# Mill\n\nIt closed.<sup>2</sup> We[^a] wept.[[3]](#c)", "Mill. It closed. We wept."),
        ("He ran to the [Pg 42] gate [Page xi] and left.", "He ran to the gate and left."),
        ("---\ntitle: The House\ntags:\n  - a\n---\n\n# One\n\nIt began.", "One. It began."),
        ('+++\ntitle = "The House"\n+++\nIt began.', "It began."),
    ],
)
def test_what_a_reader_passes_over_is_left_out_with_a_notice(text, said):
    with collecting([]) as notices:
        assert spoken(text) == said
    assert len(notices) == 1 and "Leaving out" in notices[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Use `rows[3]` or x[1].", "Use rows, three, or x, one."),
        ("Set rows[2] = 0, see [3].", "Set rows, two, equals zero, see, three."),
        ("5 km², 3 miles², mc²", "five square kilometers, three miles squared, mc squared."),
        ("---\n\nHello there.\n\n---\n\nBye", "Hello there. Bye."),
        (
            "Chapter 01\n\nIt began.\n\n02\n\nAgent 007",
            "Chapter one. It began. two. Agent zero zero seven.",
        ),
        (
            "IV.\n\nIt began.\n\nI\n\nSo did I.\n\nXI. The End",
            "four. It began. one. So did I. eleven. The End.",
        ),
        ("Water is H<sub>2</sub>O.", "Water is H two O."),
        ("<b>Hi</b> <i>there</i>", "Hi there."),
        ("1013 hPa, 1 psi", "one thousand thirteen hectopascals, one pound per square inch."),
        (
            "12 µg/m³ or 3 ug/m3",
            "twelve micrograms per cubic meter or three micrograms per cubic meter.",
        ),
        ("9.8 m/s²", "nine point eight meters per second squared."),
        ("Timer set for 1:30:00.", "Timer set for one hour thirty minutes."),
        (
            "It took 2:00:09, 4:05 left",
            "It took two hours nine seconds, four minutes five seconds left.",
        ),
        ("At 1:30:00. Alarm set for 7:30:00.", "At one thirty. Alarm set for seven thirty."),
        (
            "“Is it far?” she asked. “No!” Mr. Lee said.",
            "Is it far, she asked. No, mister Lee said.",
        ),
        ("“Go!” He left. “Far?” Tom said nothing.", "Go! He left. Far? Tom said nothing."),
        ("Use ssh for a t-test in mm on D-Day.", "Use ssh for a t test in mm on D Day."),
    ],
)
def test_english(text, said):
    with collecting([]) as notices:
        assert spoken(text) == said
    assert not notices


@pytest.mark.parametrize(
    ("text", "first_word"),
    [
        ("Shh! Be quiet.", "ʃ"),
        ("SHHH, listen.", "ʃ"),
        ("Mmm, good.", "m"),
        ("Hmph.", "həmf"),
        ("Psst, over here.", "pst"),
        ("W-what was that?", "wə"),
        ("Th-that one.", "ð"),
        ("C-c-cold.", "kə"),
    ],
)
def test_a_written_sound_is_made_and_not_spelt(text, first_word):
    assert by_word(text)[0] == first_word


@pytest.mark.parametrize(
    ("language", "text", "said"),
    [
        ("de", "Noch 1 Minute, 1 kg und 1 €.", "Noch eine Minute, ein Kilogramm und ein Euro."),
        ("de", "In 1 Stunde für 1 Tag.", "In einer Stunde für einen Tag."),
        ("de", "IV.\n\nKapitel 01", "4. Kapitel 1."),
        ("de", "12 µg/m³", "12 Mikrogramm pro Kubikmeter"),
        ("es", "Falta 1 semana y 21 años.", "Falta una semana y veintiún años."),
        ("es", "200 libras a las 21:00 horas", "doscientas libras a las veintiuna horas"),
        ("fr", "Il reste 1 heure.", "Il reste une heure."),
        ("fr", "À 1h21", "À une heure vingt-et-une"),
        ("pt", "2 horas e 200 toneladas", "duas horas e duzentas toneladas"),
        ("it", "1 giorno e 1 settimana", "un giorno e una settimana"),
        ("pl", "za 1 minutę, 2 godziny", "za jedną minutę, dwie godziny"),
        ("ru", "Осталась 1 минута, 2 мин.", "Осталась одна минута, две минуты."),
        ("ru", "Через 1 неделю.", "Через одну неделю."),
        ("ru", "Сейчас 21:02.", "Сейчас двадцать один час две минуты."),
        ("nl", "Het is 14:30 uur.", "Het is veertien uur dertig."),
        ("nl", "Om 9.05 uur of 9u15.", "Om negen uur vijf of negen uur vijftien."),
    ],
)
def test_numbers_agree_and_times_are_said_in_their_language(language, text, said):
    assert symbols(text, language) == symbols(said, language)


def test_front_matter_that_is_never_closed_is_text():
    assert spoken("---\na: b\n" + "-c: d\n" * 60).count("d") == 60


def test_a_dialogue_tag_after_a_dash_stays_in_its_sentence():
    assert spoken("— Далеко? — спросила она.", "ru") == "Далеко, спросила она."
