"""Each documented Python call, on a small and a large input, the first time and then again."""

from collections.abc import Callable
from statistics import median

from benchmarks.helpers.reporting import print_header, print_row
from benchmarks.helpers.timing import seconds_per_call
from benchmarks.speed.interfaces.inputs import SENTENCE, Inputs
from fastspeech import Voice
from tools.piper_corpus import load_voice

Call = Callable[[], object]
_LARGE_CHARACTERS = 4000


def _calls(inputs: Inputs, size: str) -> dict[str, tuple[Call, Call | None]]:
    """Return our call and Piper's, by name."""
    text = SENTENCE if size == "small" else inputs.book[:_LARGE_CHARACTERS]
    recording = inputs.recording_of(inputs.rows[: 3 if size == "small" else None])
    voice, piper, out = Voice.load(device="cpu"), load_voice(), inputs.new_folder()
    plan, speech = (other := Voice.load(device="cpu")).plan(text), other.speak(text)
    calls: dict[str, tuple[Call, Call | None]] = {
        "speak": (lambda: voice.speak(text), lambda: [*piper.synthesize(text)]),
        "stream, first part": (
            lambda: next(voice.stream(text)),
            lambda: next(iter(piper.synthesize(text))),
        ),
        "stream": (lambda: [*voice.stream(text)], None),
        "speak_lines": (lambda: [*voice.speak_lines(text.split(". "))], None),
        "speak_to_file": (lambda: voice.speak_to_file(text, out / "a.wav"), None),
        "plan": (lambda: voice.plan(text), None),
        "render": (lambda: voice.render(plan), None),
        "clone": (lambda: voice.clone(recording), None),
        "Speech.save": (lambda: speech.save(out / "b.wav"), None),
        "Speech.to_bytes, MP3": (lambda: speech.to_bytes("mp3"), None),
    }
    if size == "small":
        calls["Voice.load"] = lambda: Voice.load(device="cpu"), load_voice
        calls["Voice.save"] = lambda: voice.save(out / "voice.safetensors"), None
    return calls


def report(inputs: Inputs) -> None:
    print_header("Call", "First, ms", "Again, ms", "Piper's, ms")
    for size in ("small", "large"):
        for name, (ours, piper) in _calls(inputs, size).items():
            if inputs.wants(row := f"{name}, {size}"):
                first, *again = (1000 * seconds_per_call(ours) for _ in range(1 + inputs.rounds))
                peer = (
                    f"{1000 * min(seconds_per_call(piper) for _ in range(2)):.0f}" if piper else ""
                )
                print_row(row, f"{first:.0f}", f"{median(again):.0f}", peer)
