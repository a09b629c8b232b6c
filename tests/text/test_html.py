"""HTML and XHTML, read as their reader sees them."""

import html

import pytest

from fastspeech.errors import TextError
from fastspeech.text.markup.parsing import detect_format

from ..books import page
from .helpers import spoken, words_of


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<style>p {color: red}</style><script>go()</script><!-- x --><p>Hi</p>", "Hi."),
        ("<h1>Fog</h1><p>It\n\nrolled in</p><div>at night</div>", "Fog. It rolled in. at night."),
        ("<p>Tom&nbsp;&amp; Zo&euml;&#8217;s caf&#xe9;</p>", "Tom and Zoë's café."),
        ('<p><span class="big">T</span><span>he</span> end</p>', "The end."),
        ('<div class="dropcap">T</div><p>he end</p>', "The end."),
        ('<p><img alt="T" src="t.png"/>he end</p>', "The end."),
        (
            '<p>See<img alt="a map"/>now<img alt="i_01.jpg"/><img alt="Image"/></p>',
            "See a map now.",
        ),
        ('<p>to<span epub:type="pagebreak" title="9"/>day we go</p>', "today we go."),
        ('<p>We <span role="doc-pagebreak">9</span> go <i class="pagenum">x</i></p>', "We go."),
        ('<p>Go<a epub:type="noteref" href="#n">1</a> on</p>', "Go on."),
        ('<p>Go<sup><a href="#n">1</a></sup> on<a href="n.html#n"><sup>b</sup></a></p>', "Go on."),
        ('<p>Go <a href="#n">[2]</a> to <a href="#n">3</a></p>', "Go to three."),
        ('<p>See <a epub:type="noteref" href="#n">my note</a></p>', "See my note."),
        ("<p>A house.<sup>12</sup> In 5 m<sup>2</sup></p>", "A house. In five square meters."),
        ("<p>The 2<sup>nd</sup> is 2<sup>10</sup></p>", "The second is two to the power of ten."),
        (
            "<p>A house<sup>14</sup> of 10<sup>-3</sup></p>",
            "A house of ten to the power of minus three.",
        ),
        ('<p>Go</p><aside epub:type="footnote">No</aside><aside>on</aside>', "Go. on."),
        ('<p hidden="">a</p><p style="DISPLAY: none">b</p><p aria-hidden="true">c</p>Go', "Go."),
        ("<style>.x, ::y{display:none} .x{display:none}</style><p class='x'>a</p>Go", "Go."),
        ("<style>p{display:none} .on{display:block}</style><p>a</p><p class='on'>Go</p>", "Go."),
        ("<style>@media print{p{display:none}}</style><p>Go</p>", "Go."),
        ("<p hidden>a<p>Go<p>on", "Go. on."),
        ("<ruby>Go<rp>(</rp><rt>goh</rt><rp>)</rp></ruby> on", "Go on."),
        (
            "<ol start='3'><li><p>Eat</p></li><li>Rest<ul><li>a nap</ul></ol>",
            "three, Eat. four, Rest. a nap.",
        ),
        (
            "<table><tr><th>Name<th>Age</tr><tr><td>Jo</td><td>3</td></tr></table>",
            "Name, Age. Jo, three.",
        ),
        ("<p>The sea<br/>The sky,<br/>And<br/>more</p>", "The sea. The sky, And more."),
        ("<nav><a href='#a'>Home</a></nav><p>Now <del>ten</del> two</p>", "Now two."),
    ],
)
def test_a_page_is_read_as_it_is_shown(body, expected):
    assert spoken(page(body)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<!doctype html><p>Go", "html"),
        ("<!-- saved -->\n<HTML><p>Go</p></HTML>", "html"),
        ("<section><p>Go</p></section>", "html"),
        ('<p class="first">Go</p>', "html"),
        ('<?xml version="1.0"?><speak><p>Go</p></speak>', "ssml"),
        ('<section>Go <break time="1s"/></section>', "ssml"),
        ("Close it with `</body>`", "markdown"),
    ],
)
def test_html_is_told_from_ssml(text, expected):
    assert detect_format(text) == expected


def test_short_emphasis_is_heard_and_labels_and_names_are_not():
    body = (
        "<h2><em>Fog</em></h2><p><b>Note:</b> I <em>never <b>said</b></em> <i>that</i> of "
        '<i epub:type="se:name">Argo</i>, <em>and six more words follow here</em></p>'
    )
    stressed = [word.text for word in words_of(page(body)) if word.style.prominent]
    assert stressed == ["never", "said", "that"]


def test_what_is_left_out_gets_one_notice(caplog):
    spoken(page('<style>p{}</style>Go<p hidden="">Psst</p><p class="footnote">Ibid.</p>'))
    assert caplog.messages == ["Leaving out hidden text ('Psst'), footnotes ('Ibid.')."]


def test_entities_are_never_expanded(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("secret")
    with pytest.raises(TextError, match="entity 'e'"):
        spoken(f'<!DOCTYPE html [<!ENTITY e SYSTEM "{secret.as_uri()}">]><p>&e;</p>')
    assert spoken('<!DOCTYPE html [<!ENTITY nbsp "&#160;">]><p>Go&nbsp;on</p>') == "Go on."


def test_unclosed_tags_may_nest_deeply():
    assert spoken("<html>" + "<p>Go" * 3000).count("Go.") == 3000


@pytest.mark.parametrize("text", ["Type <break time='9s'/> &amp; go", "# [a](b) ~~c~~ *d*"])
def test_the_text_of_a_page_is_never_markup(text):
    words = words_of(page(f"<p>{html.escape(text)}</p>"))
    assert "".join(word.written for word in words) == text
    assert not any(word.style.prominent or word.silence_after for word in words)
