import pytest

from fastspeech.text import split_sentences, split_words

from .helpers import spelled, symbols


def spoken(text, language="en-us"):
    words, unspoken = split_words(text, language)
    assert not unspoken and "".join(word.written for word in words) == text
    return spelled(words)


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
Henry I's son, Part I is = Henry the first's son, Part one is
Queen Victoria II, John Smith III = Queen Victoria the second, John Smith the third
in MCMLXXXIV, the XIX century = in nineteen eighty-four, the nineteenth century
sections ii and iv, part ⅲ = sections two and four, part three
the part I liked, a MIX CD = the part I liked, a MIX CD
$9/mo, €3 / hr, 5 users/mo = nine dollars a month, three euros an hour, five users per month
$8/user/month, $2/lb. or so = eight dollars per user per month, two dollars a pound or so
1/8th, 2/3rds, 1/1000th = one eighth, two thirds, one thousandth
OCT. 9, 6 nov 2018 = October ninth, the sixth of November twenty eighteen
Mar-08-1999, 08JAN2020 = March eighth, nineteen ninety-nine, the eighth of January, twenty twenty
5 may go, they march 20 miles = five may go, they march twenty miles
So 9-4=5, 20 − 7 = So nine minus four equals five, twenty minus seven
two 747s, W4s, iPhone 6s = two seven forty-sevens, W fours, iPhone six S
in his 30s, wait 30s, a 5s delay = in his thirties, wait thirty seconds, a five second delay
1-888-FIX-ROOF = one, eight eight eight, fix roof
(555)-010-4477-22 = five five five, zero one zero, four four seven seven, two two
3-18-C, Room 4-12, rooms 4-12 = three, eighteen, C, Room four, twelve, rooms four to twelve
Austin, TX 78701, PIN is 7351 = Austin, TX seven eight seven zero one, PIN is seven three five one
the code is 500 lines, SW1A 1AA = the code is five hundred lines, S W one A, one A A
200 W Pine St, 77 Mill Ln = two hundred West Pine street, seventy-seven Mill lane
a 200 W bulb, John W. Lane = a two hundred watt bulb, John W Lane
9 am - 5:30 pm, Mon-Fri = nine A M to five thirty P M, Monday to Friday
1970s-90s, 10 - 20 = nineteen seventies to nineties, ten to twenty
Step 1 - 5 eggs, in 1990 - 5 died = Step one, five eggs, in nineteen ninety, five died
A 27" screen, 6' tall = A twenty-seven inch screen, six feet tall
say "Route 66" or 'take 5' now = say Route sixty-six or take five now
21ºC, 180º C, 30º = twenty-one degrees Celsius, one hundred eighty degrees Celsius, thirty degrees
No. I left, at that point I, too = No. I left, at that point I, too
Order 2-3 weeks ahead, Ind CMLI = Order two to three weeks ahead, Ind CMLI
On 5 May Dr. Lee met Anna Ter Horst = On the fifth of May doctor Lee met Anna Ter Horst
n=20-30, 10-3 is 7 = n equals twenty to thirty, ten minus three is seven
In Texas 25000 died = In Texas twenty-five thousand died
1-800-Flowers = one, eight zero zero, flowers
555.010.4477 = five five five, zero one zero, four four seven seven
a 403(b), 501(c)(3), 401k = a four oh three B, five oh one C three, four oh one K
2023-11-20T19:05:00Z = November twentieth, twenty twenty-three, at nineteen oh five U T C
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
    assert "".join(symbols(text)) == expected
