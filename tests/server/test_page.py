"""The page, in a real browser."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome on the PATH"),
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--no-proxy-server", "--mute-audio"]
        yield playwright.chromium.launch(executable_path=BROWSER, args=quiet)


@pytest.fixture
def visit(browser):
    """A page must raise no error, and ask only its own server for anything."""
    context, faults = browser.new_context(), []

    def open_page(server, width=1100):
        page, own = context.new_page(), (server.url, f"blob:{server.url}", "data:")
        page.set_viewport_size({"width": width, "height": 700})
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.goto(server.url)
        return page

    yield open_page
    context.close()
    assert not faults


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def tab_to(page, target):
    for _ in range(12):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"Tab does not reach {target}")


def test_by_keyboard_a_text_is_spoken_lit_up_and_downloaded(visit, server, voice):
    page, text = visit(server), "It costs $4. Thanks!"
    expect(page.get_by_label("Speaker").locator("option")).to_have_text(voice.speakers)
    expect(page.get_by_label("Text", exact=True)).to_be_focused()
    press(page, "ControlOrMeta+a")
    page.keyboard.type(text)
    press(page, "Tab", "ArrowDown", "Tab", "Tab", "ArrowLeft", "ArrowLeft", "Tab", "ArrowRight")
    press(page, "Tab", "Enter")
    speech = voice.speak(text, speaker="bob", pace=0.9, pitch=0.5)

    words = page.locator(".word")
    expect(words).to_have_text(["It", "costs", "$4.", "Thanks!"])
    expect(words.last).to_have_class("word said")  # it played to the end
    assert page.evaluate("audio.duration") == pytest.approx(speech.seconds, abs=0.001)
    for word in speech.written:
        page.evaluate("time => audio.currentTime = time", (word.start + word.end) / 2)
        expect(page.locator("[aria-current]")).to_have_text(word.text.strip())

    brightness = """canvas => {
        const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return data.reduce((sum, value, i) => sum + value * (i % 4 == 0), 0) / (data.length / 4);
    }"""
    in_a_word = words.nth(1).locator("canvas").evaluate(brightness)
    assert in_a_word > 2 * page.locator("#words > .slice canvas").last.evaluate(brightness)

    tab_to(page, page.get_by_role("button", name="Download"))
    with page.expect_download() as download:
        press(page, "Enter")
    assert download.value.suggested_filename == "speech.wav"
    assert Path(download.value.path()).read_bytes() == speech.to_bytes("wav")

    page.evaluate("audio.onseeking = () => { window.sought = audio.currentTime }")
    press(page, "Tab", "ArrowRight", "Enter")
    expect(words.nth(1)).to_be_focused()
    assert page.evaluate(
        "new Promise(done => setTimeout(() => done(sought), 100))"
    ) == pytest.approx(speech.written[1].start, abs=0.05)


def test_on_a_phone_with_a_key_a_users_text_stays_text(visit, serve):
    page = visit(serve(api_key="open-sesame", max_characters=200), width=320)
    text = f"<img src=x onerror=alert(1)> <b>bold</b> &amp; 中 https://example.org/{'long' * 12}"
    page.get_by_label("Text", exact=True).fill(text)
    page.get_by_label("API key").fill("wrong")
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_have_text("The key is wrong.")

    page.get_by_label("API key").fill("open-sesame")
    press(page, "Enter")
    expect(page.get_by_label("Speaker").locator("option").last).to_have_text("<i>cy</i>")
    expect(page.get_by_label("Notices")).to_contain_text("中")
    expect(page.get_by_role("alert")).to_be_empty()
    shown = "".join(page.locator(".word").all_text_contents())
    assert "<imgsrc=xonerror=alert(1)><b>bold</b>" in shown.replace(" ", "")
    assert page.locator("img, b, i").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    page.get_by_label("Read as").select_option("SSML")
    page.get_by_label("Text", exact=True).fill("<b>Not closed")
    press(page, "Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("<b> is not closed")
    page.get_by_label("Text", exact=True).fill("a" * 201)
    press(page, "Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("the limit is 200")
    assert page.locator("img, b, i").count() == 0
