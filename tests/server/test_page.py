"""The page, in a real browser."""

import io
import json
import re
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

from fastspeech.server.page import pieces
from fastspeech.synthesis.synthesiser import Synthesiser

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome on the PATH"),
]
expect.set_options(timeout=30_000)

SENTENCES = "The keeper met her at the rocks. They climbed the long stair together. "
LONGEST = (SENTENCES * 1500)[:100_000]
# Notes each sound that the page starts, and each end, without changing them.
LISTENER = """{
    window.sounds = [];
    const start = AudioBufferSourceNode.prototype.start;
    AudioBufferSourceNode.prototype.start = function (when) {
        const sound = {when, buffer: this.buffer, ended: false};
        this.addEventListener("ended", () => sound.ended = true);
        sounds.push(sound);
        window.context = this.context;
        start.call(this, when);
    };
}"""


@pytest.fixture(scope="module")
def browser(reference):
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--no-proxy-server", "--mute-audio"]
        microphone = [
            "--use-fake-device-for-media-stream",
            f"--use-file-for-fake-audio-capture={reference}",
        ]
        yield playwright.chromium.launch(executable_path=BROWSER, args=quiet + microphone)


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
        page.add_init_script(LISTENER)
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


def speak(page, text):
    page.get_by_label("Text", exact=True).fill(text)
    button(page, "Speak").click()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def until(page, condition):
    """Wait for a function to return true. Playwright's own wait needs `eval`, which is barred."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        page.wait_for_timeout(20)


def download(page):
    with page.expect_download() as started:
        button(page, "Download").click()
    return started.value.suggested_filename, Path(started.value.path()).read_bytes()


def download_all(page):
    expect(page.locator("#time")).to_have_text(re.compile(r"\d$"))  # no "+"
    expect(page.locator("#result")).to_be_visible()
    return download(page)[1]


def samples_of(wav):
    return soundfile.read(io.BytesIO(wav), dtype="int16")[0]


def starts_asked(page):
    """Return a list that gets the start of each piece that the page asks for."""
    starts = []
    page.on(
        "request",
        lambda sent: sent.url.endswith("/preview") and starts.append(sent.post_data_json["start"]),
    )
    return starts


def seek(page, seconds):
    script = "(bar, time) => { bar.value = time; bar.dispatchEvent(new Event('input')) }"
    page.get_by_label("Position").evaluate(script, seconds)


def choose_file(page, content, name="memo.wav"):
    with page.expect_file_chooser() as chooser:
        button(page, "Choose a file").click()
    chooser.value.set_files({"name": name, "mimeType": "audio/wav", "buffer": content})


@pytest.fixture
def gate(monkeypatch):
    """Counts the sentences that are synthesised, and holds back those past `allowed`."""

    class Gate:
        allowed, begun = 10**9, 0

    predict = Synthesiser.predict

    def held(self, utterances):
        Gate.begun += 1
        while Gate.begun > Gate.allowed:
            time.sleep(0.01)
        return predict(self, utterances)

    monkeypatch.setattr(Synthesiser, "predict", held)
    yield Gate
    Gate.allowed = 10**9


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
    expect(words.last).to_have_class("word said")
    expect(page.locator("#status")).to_have_text("Finished")
    played = page.evaluate("sounds.flatMap(({buffer}) => [...buffer.getChannelData(0)])")
    assert np.array_equal(np.round(np.array(played) * 32767), samples_of(speech.to_bytes("wav")))
    for word in speech.written:
        seek(page, (word.start + word.end) / 2)
        expect(page.locator("[aria-current]")).to_have_text(word.text.strip())

    brightness = """canvas => {
        const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return data.reduce((sum, value, i) => sum + value * (i % 4 == 0), 0) / (data.length / 4);
    }"""
    in_a_word = words.nth(1).locator("canvas").evaluate(brightness)
    assert in_a_word > 2 * page.locator(".block > .slice canvas").last.evaluate(brightness)

    tab_to(page, button(page, "Download"))
    with page.expect_download() as started:
        press(page, "Enter")
    assert started.value.suggested_filename == "it-costs-4-thanks.wav"
    assert Path(started.value.path()).read_bytes() == speech.to_bytes("wav")

    page.evaluate("sounds.length = 0")
    press(page, "Tab", "ArrowRight", "Enter")
    expect(words.nth(1)).to_be_focused()
    expect(page.locator("#status")).to_have_text("Finished")
    heard = page.evaluate("sounds.reduce((sum, {buffer}) => sum + buffer.duration, 0)")
    assert heard == pytest.approx(speech.seconds - speech.written[1].start, abs=0.001)


def test_the_longest_text_sounds_before_its_second_sentence_is_made(visit, server, gate):
    page, gate.allowed = visit(server), 1
    starts = starts_asked(page)
    speak(page, LONGEST)
    expect(page.locator(".word").last).to_have_class("word said")
    expect(page.locator(".word")).to_have_count(7)
    expect(page.locator("#status")).to_have_text("Working…")
    assert page.evaluate("sounds.length") == 1 and starts == [[0, 0]]

    gate.allowed = 10**9
    expect(page.locator("#partial")).to_be_visible()
    assert len(starts) == 1 and gate.begun < 20  # a little ahead, and no more
    until(page, lambda: len(starts) == 2)
    times = page.evaluate("sounds.slice(1).map(({when, buffer}) => [when, when + buffer.duration])")
    begins, ends = np.array(times).T
    assert len(times) > 2 and np.allclose(begins[1:], ends[:-1], rtol=0, atol=1e-6)
    assert float(page.get_by_label("Position").input_value()) > 4  # it was asked for during play


def test_a_text_past_the_limit_is_refused_in_plain_words(visit, server):
    page = visit(server)
    speak(page, LONGEST + "Hello")
    expect(page.locator("#count")).to_have_text("100,005 of 100,000")
    expect(page.locator("#error")).to_contain_text("too long by 5 characters")


@pytest.mark.parametrize("by_key", [False, True])
def test_stop_ends_the_sound_and_the_servers_work(visit, server, gate, by_key):
    page, gate.allowed = visit(server), 1
    speak(page, '<prosody rate="25%">' + SENTENCES * 20 + "</prosody>")
    expect(page.locator("[aria-current]")).to_be_visible()
    until(page, lambda: gate.begun == 2)
    press(page, "Escape") if by_key else button(page, "Stop").click()
    expect(page.locator("#status")).to_have_text("Stopped")
    server.wait_for_requests(0)
    gate.allowed = 10**9
    page.wait_for_timeout(700)
    assert page.evaluate("sounds.every(({ended}) => ended)") and gate.begun == 2


def test_a_pause_holds_no_request_and_goes_on_after_a_restart(visit, serve, voice, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_SECONDS", 1)
    page, text = visit(first := serve()), SENTENCES * 6
    speak(page, text)
    until(page, lambda: page.evaluate("sounds.length"))
    button(page, "Pause").click()
    expect(page.locator("#partial")).to_be_visible()
    until(page, lambda: float(page.get_by_label("Position").get_attribute("max")) > 15)
    first.wait_for_requests(0)
    first.stop()
    serve(port=first.port)
    expect(page.locator("#time")).to_contain_text("+")
    until(page, lambda: page.evaluate("context.state") == "suspended")
    seek(page, 14)
    button(page, "Play").click()
    until(page, lambda: float(page.get_by_label("Position").input_value()) > 15)
    assert download_all(page) == voice.speak(text).to_bytes("wav")


def test_download_needs_no_server_and_never_gives_an_earlier_text(visit, serve, voice):
    page = visit(server := serve())
    speak(page, "Good morning.")
    expect(page.locator("#status")).to_have_text("Finished")
    server.stop()
    assert download(page) == ("good-morning.wav", voice.speak("Good morning.").to_bytes("wav"))
    speak(page, "Good night.")
    expect(page.locator("#error")).to_contain_text("The server does not answer")
    expect(button(page, "Download")).to_be_hidden()


def test_the_text_and_choices_outlast_a_reload_and_going_back(visit, server):
    page = visit(server)
    choices = {"Text": "Keep this.", "Pace": "1.5", "Pitch": "-3"}
    for label, value in choices.items():
        page.get_by_label(label, exact=True).fill(value)
    for label, value in (lists := {"Speaker": "bob", "Read as": "plain"}).items():
        page.get_by_label(label).select_option(value)
    for come_back in (page.reload, lambda: (page.goto(f"{server.url}/health"), page.go_back())):
        come_back()
        expect(page.get_by_label("Speaker").locator("option")).to_have_count(3)
        for label, value in (choices | lists).items():
            expect(page.get_by_label(label, exact=True)).to_have_value(value)
        shown = page.locator("#count, #pace-shown, #pitch-shown")
        expect(shown).to_have_text(["10 of 100,000", "1.50×", "−3 semitones"])


def test_the_words_follow_the_speech_until_the_user_scrolls(visit, server):
    page = visit(server, width=320)
    speak(page, SENTENCES * 10)
    box, lit = page.locator("#words"), page.locator("[aria-current]")
    until(page, lambda: box.evaluate("box => box.scrollTop") > 100)
    expect(button(page, "Follow the speech")).to_be_hidden()
    box.hover()
    page.mouse.wheel(0, -5000)
    until(page, lambda: box.evaluate("box => box.scrollTop") == 0)
    said = page.locator(".said").count()
    until(page, lambda: page.locator(".said").count() > said + 5)
    assert box.evaluate("box => box.scrollTop") == 0
    button(page, "Follow the speech").click()
    expect(lit).to_be_in_viewport()


def test_only_the_words_near_the_view_have_elements(visit, server):
    page = visit(server)
    page.get_by_label("Pace").fill("2")
    speak(page, SENTENCES * 60 + "Farewell.")
    button(page, "Pause").click()
    button(page, "Make the rest now").click()
    expect(page.locator("#partial")).to_be_hidden()
    assert page.locator(".word").count() < 300  # of 781
    page.locator(".word").first.focus()
    press(page, "End")
    expect(page.locator(".word:focus")).to_have_text("Farewell.")
    expect(page.locator(".block").first).to_be_empty()
    assert page.locator(".word").count() < 300
    press(page, "Home")
    expect(page.locator(".word:focus")).to_have_text("The")


def test_markdown_is_detected(visit, server):
    page = visit(server)
    speak(page, "# News\n\nRead [the guide](https://example.org/guide).")
    expect(page.locator(".word")).to_have_text(["News", "Read", "the", "guide."])


def test_the_speakers_are_listed_after_a_failure(visit, server, voice):
    page = visit(server)
    page.route("**/voices", lambda route: route.abort(), times=1)
    with page.expect_event("requestfailed"):
        page.reload()
    expect(page.get_by_label("Speaker").locator("option")).to_have_text(voice.speakers)
    expect(page.locator("#error")).to_be_empty()


def test_a_server_that_restarts_with_a_key_gets_a_field_for_it(visit, serve):
    page = visit(first := serve())
    expect(page.get_by_label("Speaker").locator("option")).to_have_count(3)
    expect(page.get_by_label("Key")).to_be_hidden()
    first.stop()
    serve(port=first.port, api_key="open-sesame")
    speak(page, "Hello again.")
    expect(page.locator("#error")).to_have_text("This server needs a key. Enter it above.")
    page.get_by_label("Key").fill("open-sesame")
    press(page, "Enter")
    expect(page.locator(".word")).to_have_text(["Hello", "again."])
    expect(page.locator("#error")).to_be_empty()


def test_a_cut_connection_loses_and_repeats_nothing(visit, server, voice):
    page, text, held = visit(server), SENTENCES * 2, []

    def cut(route):
        whole = server.http.post(f"{server.url}/preview", json=route.request.post_data_json).content
        route.fulfill(body=b"\n".join(whole.split(b"\n")[:3])[:-100])  # inside the second part

    page.route("**/preview", lambda route: held.append(route), times=1)
    page.route("**/preview", cut, times=1)  # the later route comes first
    speak(page, text)
    expect(page.locator("#error")).to_have_text(
        "The connection to the server was cut. Trying again…"
    )
    until(page, lambda: held)
    held[0].continue_()
    assert download_all(page) == voice.speak(text).to_bytes("wav")
    expect(page.locator("#error")).to_be_empty()


def test_at_320_pixels_labels_are_whole_and_targets_can_be_tapped(visit, server):
    page = visit(server, width=320)
    page.get_by_label("Pitch").fill("-11.5")
    speak(page, "I am a man. " * 30)
    expect(page.locator("#partial")).to_be_visible()
    lines = """element => {
        const range = new Range();
        range.selectNodeContents(element);
        const whole = element.scrollWidth <= element.clientWidth + 1;
        return whole && range.getClientRects().length;
    }"""
    for label in page.locator("label, .actions button, #pitch-shown").filter(visible=True).all():
        assert label.evaluate(lines) == 1, label.text_content()
    sizes = (
        page.locator("button, select, input")
        .filter(visible=True)
        .evaluate_all("all => all.map((each) => Math.min(each.offsetWidth, each.offsetHeight))")
    )
    assert len(sizes) > 40 and min(sizes) >= 44
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_on_a_phone_with_a_key_a_users_text_stays_text(visit, serve):
    page, error = visit(serve(api_key="open-sesame"), width=320), "#error"
    expect(page.get_by_label("Key")).to_be_focused()
    page.get_by_label("Key").fill("wrong")
    page.get_by_label("Read as").select_option("Plain text")
    speak(page, f"<img src=x onerror=alert(1)> <b>bold</b> &amp; 中 https://a.org/{'long' * 12}")
    expect(page.locator(error)).to_have_text("The key is wrong.")

    page.get_by_label("Key").fill("open-sesame")
    press(page, "Enter")
    expect(page.get_by_label("Speaker").locator("option").last).to_have_text("<i>cy</i>")
    expect(page.get_by_label("Notices")).to_contain_text("中")
    expect(page.locator(error)).to_be_empty()
    expect(page.locator(".word").last).to_contain_text("longlong")
    shown = "".join(page.locator(".word").all_text_contents())
    assert "<imgsrc=xonerror=alert(1)><b>bold</b>" in shown.replace(" ", "")
    assert page.locator("img, b, i").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    page.get_by_label("Read as").select_option("SSML")
    page.get_by_label("Text", exact=True).fill("<b>Not closed")
    press(page, "Control+Enter")
    expect(page.locator(error)).to_contain_text("<b> is not closed")
    page.get_by_label("Read as").select_option("Detect")
    speak(page, "Use the <p> tag.")
    expect(page.locator(error)).to_contain_text("choose another format under “Read as”.")
    assert page.locator("img, b, i").count() == 0


def test_a_file_gives_its_voice_to_this_tab_alone(visit, serve, voice, reference):
    page, text = visit(first := serve()), "Is this me?"
    cloned = voice.clone(reference).speak(text).to_bytes("wav")
    expect(page.get_by_text("Use only a voice that you have the right to use.")).to_be_visible()
    choose_file(page, b"not a sound")
    expect(page.locator("#recording-error")).to_contain_text("save it as WAV or FLAC")
    choose_file(page, reference.read_bytes(), "<i>me.wav")
    expect(page.get_by_label("Speaker").locator("option:checked")).to_have_text("<i>me.wav")
    expect(visit(first).get_by_label("Speaker").locator("option")).to_have_text(voice.speakers)

    first.stop()
    serve(port=first.port)  # which does not know the first one's signature
    speak(page, text)
    assert download_all(page) == cloned
    page.reload()
    speak(page, text)
    assert download_all(page) == cloned

    button(page, "Forget it").click()
    speak(page, text)
    assert download_all(page) == voice.speak(text).to_bytes("wav")
    assert json.loads(page.evaluate("sessionStorage.recording")) is None


def test_the_microphone_gives_a_voice_and_is_then_closed(visit, server, voice):
    page = visit(server)
    button(page, "Record").click()
    expect(page.locator("#recording-error")).to_contain_text("did not allow the microphone")
    page.context.grant_permissions(["microphone"])
    page.evaluate("""() => {
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        navigator.mediaDevices.getUserMedia = async (asked) => window.media = await open(asked);
    }""")
    button(page, "Record").click()
    expect(page.locator("#record")).to_have_text(re.compile(r"0:(0[7-9]|[12]\d)"))
    page.locator("#record").click()
    expect(page.get_by_label("Speaker").locator("option:checked")).to_have_text("My recording")
    assert not page.evaluate("media.active")
    speak(page, "Is this me?")
    assert download_all(page) != voice.speak("Is this me?").to_bytes("wav")


def test_a_voice_that_cannot_clone_offers_no_recording(visit, serve, cannot_clone):
    page = visit(serve(cannot_clone))
    expect(page.get_by_label("Speaker")).to_be_visible()
    expect(page.get_by_text("recording")).to_have_count(0)
    speak(page, "Hello.")
    expect(page.locator(".word")).to_have_text(["Hello."])
