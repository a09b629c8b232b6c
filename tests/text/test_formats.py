import random

import pytest

from fastspeech.errors import TextError
from fastspeech.text.markup.parsing import detect_format

from .helpers import spoken


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Weather\nRain is likely", "Weather. Rain is likely."),
        ("Weather\n=======\nRain", "Weather. Rain."),
        ("* red socks\n* blue hat\nThen go", "red socks, blue hat. Then go."),
        ("- Wash the pan in hot water\n- Dry it", "Wash the pan in hot water. Dry it."),
        ("Steps:\n1) Open it\n2) Close it", "Steps. one, Open it. two, Close it."),
        ("## To do\n1. Eat\n1. Rest\n   - a nap", "To do. one, Eat. two, Rest. a nap."),
        ("## To do\n3. Eat\n7. Rest", "To do. three, Eat. seven, Rest."),
        ("Read [our *own* notes](https://example.org/a_(b)) first", "Read our own notes first."),
        ("![a cat](cat.png) sleeps", "a cat sleeps."),
        ("See [the map][1].\n\n[1]: http://example.net/m", "See the map."),
        ("**Name:** Jo\n**Age:** 3", "Name, Jo. Age, three."),
        ("un**believ**able ~~old~~ `a_b`", "unbelievable a b."),
        ("| Name | Age |\n|---|--:|\n| Jo | 3 |", "Name, Age. Jo, three."),
        ("Run:\n```html\n<br/> one\ntwo\n```\nDone", "Run. br slash one. two. Done."),
        ("> Be brief\n\n---\nSo<br/>long <!-- hidden -->", "Be brief. So. long."),
        ("# Sum\n2*3*4 is a List<int>", "Sum. two times three times four is a List int."),
        ("- >5 cats\n- -3 dogs", "greater than five cats, minus three dogs."),
        ("**1. Speed**\nIt is fast\n**2. Cost**\nLow", "one, Speed. It is fast. two, Cost. Low."),
        ("1. Red\n1. Blue", "one, Red. two, Blue."),
        ("# Log\n\n[Error]: timeout", "Log. Error, timeout."),
        ("# H<sub>2</sub>O\n10<sup>3</sup>", "H two O. ten to the power of three."),
        ("**So** $y = 5*x + 3*z$", "So y equals five times x plus three times z."),
        ("# A&amp;B\nIt`s and that`s", "A and B. It's and that's."),
    ],
)
def test_markdown_is_read_as_it_is_shown(text, expected):
    assert detect_format(text) == "markdown"
    assert spoken(text) == expected
    assert spoken(text.replace("\n", "\r\n"), text_format="markdown") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The com-\nmittee met on Tues- \r\n  day", "The committee met on Tuesday."),
        ("an um\xad\nbrella", "an umbrella."),
        ("a well-\nknown mother-in-\nlaw", "a well known mother in law."),
        ("the Anglo-\nSaxon pre-\nand post-war years", "the Anglo Saxon pre and post war years."),
        (
            "Tom &amp; Ann&#39;s&nbsp;R&D &amp;amp; &foo; co",
            "Tom and Ann's R and D and and foo, co.",
        ),
        ("I can´t, it`s John´ s", "I can't, it's John's."),
        ("Pick:\n(a) Red\n(b) Green", "Pick. a, Red. b, Green."),
        ("extra-\nordi-\nnary hum-\nor", "extraordinary humor."),
        ("Pros:\n• Fast\n• Cheap\nCons", "Pros. Fast. Cheap. Cons."),
        ("Step 1: Mix\nStep 2: Bake", "Step one, Mix. Step two, Bake."),
        ("By\nJ. Smith and\nK. Jones", "By J Smith and K Jones."),
        ("\xa0\xa0a)\xa0Red\n\xa0\xa0b)\xa0Green", "a, Red. b, Green."),
        ("1.\xa0Red\n2.\xa0\xa0Blue", "one, Red. two, Blue."),
        ("i. Red\nii. Green", "one, Red. two, Green."),
        (
            "It was in\n1990. Then on page\n3. Stop",
            "It was in nineteen ninety. Then on page three. Stop.",
        ),
    ],
)
def test_plain_text_is_mended_where_it_was_copied(text, expected):
    assert detect_format(text) == "plain"
    assert spoken(text) == expected


def test_a_broken_word_is_joined_in_any_format_and_language():
    assert spoken("# A\nsum-\nmer") == spoken("<s>A</s> sum-\nmer") == "A. summer."
    assert spoken("Ein-\nund Aus-\ngang", language="de") == "Ein-und Ausgang."


def test_struck_out_text_is_left_out_with_a_notice(caplog):
    assert spoken("Now ~~$50~~ $30") == "Now thirty dollars."
    assert "struck out: '$50'" in caplog.text


def test_the_format_can_be_chosen():
    with pytest.raises(TextError, match="text_format=plain"):
        spoken("Use the <p> tag.")
    assert spoken("Use the <p> tag.", text_format="plain") == "Use the p tag."
    assert spoken("[a](b.md)", text_format="plain") == "a, B dot M D,"
    assert spoken("[a](b)", text_format="markdown") == "a."
    assert spoken("1. Red\n2. Green", text_format="plain") == "one, Red. two, Green."
    with pytest.raises(TextError, match="SSML"):
        spoken("Wait&nbsp;here", text_format="ssml")
    assert detect_format('* a <break time="1s"/>\n* b') == "ssml"


def test_no_word_of_any_markdown_is_lost():
    generator = random.Random(0)
    marks = [*"*_`#>-|[]\n\n  ", "**", "\n\n", "\n- ", "\n# ", "\n> ", "\n    ", "\n---\n"]
    for _ in range(300):
        text = "".join(f"{''.join(generator.choices(marks, k=3))} word too " for _ in range(8))
        assert spoken(f"Go {text}", text_format="markdown").count("word") == 8, text
    assert (
        spoken("| a | b |\n|-|-|\n| c | d | more |", text_format="markdown") == "a, b. c, d, more."
    )
    assert spoken(">" * 40 + " deep", text_format="markdown") == "deep."
    with pytest.raises(TextError, match="too deeply"):
        spoken("Top\n\n" + ">" * 300 + " deep", text_format="markdown")
