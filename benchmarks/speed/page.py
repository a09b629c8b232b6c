"""The page's time from a press of Speak to its first sound, for a short text and for long ones.

python -m benchmarks.speed.page
python -m benchmarks.speed.page runs/mine --characters 50000 --browser /usr/bin/chromium

It starts a server on loopback and drives Chromium. The time is taken in the page, up to the moment
at which the audio clock reaches the first sample, so it leaves out the loudspeaker's own delay.
"""

import shutil
import sys
from itertools import cycle, islice

from playwright.sync_api import Browser, sync_playwright

from benchmarks.helpers.reporting import median_and_range, parser_for, print_header, print_row
from benchmarks.helpers.server import server
from benchmarks.helpers.speech import read_sentences

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_STOPWATCH = """() => {
    let pressed;
    addEventListener("click", (event) => pressed = event.timeStamp, true);
    window.firstSound = new Promise((resolve, reject) => {
        const start = AudioBufferSourceNode.prototype.start;
        AudioBufferSourceNode.prototype.start = function (when) {
            start.call(this, when);
            const watch = () => this.context.currentTime > when
                ? resolve(performance.now() - pressed) : setTimeout(watch, 1);
            watch();
        };
        const why = () => document.getElementById("error").textContent;
        setTimeout(() => reject(new Error(`No sound came. ${why()}`)), 30_000);
    });
}"""


def make_text(characters: int, markdown: bool) -> str:
    """Return paragraphs of everyday sentences, as Markdown with a heading over each if asked."""
    sentences, text = cycle(read_sentences()), ""
    while len(text) < characters:
        heading = f"## {next(sentences)}\n\n" if markdown else ""
        text += heading + " ".join(islice(sentences, 5)) + "\n\n"
    return text[:characters]


def milliseconds_to_sound(browser: Browser, port: int, text: str) -> float:
    """Open the page in a new tab, have it speak the text, and return the wait."""
    with browser.new_page() as page:
        page.goto(f"http://127.0.0.1:{port}")
        page.fill("#text", text)
        page.evaluate(_STOPWATCH)
        page.click("#speak")
        return float(page.evaluate("firstSound"))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("voice", nargs="?", default="starter")
    parser.add_argument("--characters", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--browser", default=next(filter(None, map(shutil.which, _BROWSERS)), None))
    arguments = parser.parse_args()
    if not arguments.browser:
        sys.exit("Chromium is not on the PATH. Install it, or give its path with --browser.")
    cases = [(100, False), (arguments.characters, False), (arguments.characters, True)]
    with server(arguments.voice) as (_, port), sync_playwright() as playwright:
        quiet = ["--no-proxy-server", "--mute-audio"]
        browser = playwright.chromium.launch(executable_path=arguments.browser, args=quiet)
        print_header("Text", "Characters", "Milliseconds to the first sound")
        for characters, markdown in cases:
            text = make_text(characters, markdown)
            waits = [milliseconds_to_sound(browser, port, text) for _ in range(arguments.repeats)]
            kind = "Markdown" if markdown else "Plain"
            print_row(kind, f"{characters:,}", median_and_range(waits, ".0f"))


if __name__ == "__main__":
    main()
