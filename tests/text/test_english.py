import pytest

from fastspeech.text import split_sentences, split_words, transcribe


def spoken(text, language="en-us"):
    words, unspoken = split_words(text, language)
    assert not unspoken and "".join(word.written for word in words) == text
    return " ".join(word.text + word.pause for word in words)


def test_money_times_dates_and_percentages():
    assert spoken("It cost $4.07 at 7:00 on June 3rd, 1962; down 2.5%, or €9.") == (
        "It cost four dollars and seven cents at seven o'clock on June third, nineteen sixty-two, "
        "down two point five percent, or nine euros."
    )


def test_a_number_of_40_digits_goes_digit_by_digit():
    assert spoken("1092" * 10).split() == ["one", "zero", "nine", "two"] * 10


CASES = """
$1 or $0.99 or £2.50 = one dollar or ninety-nine cents or two pounds and fifty pence
$5m, $2.5 billion, $5-10 = five million dollars, two point five billion dollars, five to ten dollars
-$3 or 20 USD or 9€ = minus three dollars or twenty dollars or nine euros
1,000,001, 007, .5, 1,2 = one million one, zero zero seven, point five, one, two
the 21st and 100th = the twenty-first and one hundredth
1905, 2005, 2024 = nineteen oh five, two thousand five, twenty twenty-four
the 1990s = the nineteen nineties
1939-45, 1500 people = nineteen thirty-nine to forty-five, one thousand five hundred people
3/4, 2 1/2, 1½ lbs, 24/7 = three quarters, two and a half, one and a half pounds, twenty-four seven
1 kg, 5-10 km/h, -4°F = one kilogram, five to ten kilometers per hour, minus four degrees Fahrenheit
5m², 3 in a row, 5'10" = five square meters, three in a row, five foot ten
9am-5:05pm, 14:30, 3:1 = nine A M to five oh five P M, fourteen thirty, three to one
2024-03-05 or 25/12/2020 = March fifth, twenty twenty-four or December twenty-fifth, twenty twenty
5 May, Mon, Jan. 5 = the fifth of May, Monday, January fifth
www.example.com/a_1 = W W W dot example dot com slash A underscore one
jo@mit.edu, v1.2.3 = jo at mit dot E D U, version one point two point three
(555) 123-4567 = five five five, one two three, four five six seven
+44 20 7946, 500-1000 = plus four four, two zero, seven nine four six, five hundred to one thousand
Henry VIII, World War II, Part I = Henry the eighth, World War two, Part one
told Henry I would, an IV drip = told Henry I would, an I V drip
St. Louis, Baker St. is No. 5 = saint Louis, Baker street is number five
Q&A, C++, MP3, 3 < 5 = Q and A, C plus plus, MP three, three less than five
"""


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_english_as_it_is_written(case):
    written, expected = case.split(" = ")
    assert spoken(written) == expected


def test_british_english_has_its_own_dates_and_hundreds():
    assert spoken("3/5/2005", "en-gb") == "the third of May, two thousand and five"


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("The U.S. Army met J. K. Rowling at 3 p.m. Monday.", 1),
        ("See vol. 2, e.g. Smith et al. on p. 4, etc. and stop.", 1),
        ("He left the U.S. Then came plan B. It was in May. 5 came.", 4),
        ("Apples, pears, etc. Buy them.Now", 3),
    ],
)
def test_sentences_are_split_with_abbreviations_in_mind(text, count):
    assert len(list(split_sentences(split_words(text, "en-us")[0]))) == count


@pytest.mark.parametrize(
    ("text", "expected"),
    [("plan A is", "plæneɪɪz"), ("A cat", "ɐkæt"), ("A.M. is", "eɪɛmɪz"), ("CPUs", "siːpiːjuːz")],
)
def test_letters_are_said_by_name(text, expected):
    phones = transcribe(split_words(text, "en-us")[0], "en-us").phones
    assert "".join(phone.symbol for phone in phones if phone.word >= 0) == expected
