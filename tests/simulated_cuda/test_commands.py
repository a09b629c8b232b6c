"""Every command that takes a device, whole and with its default settings, on a simulated GPU."""

import json
import re
import string
from dataclasses import asdict

import numpy as np
import pytest
import requests
import soundfile
import torch

from fastspeech import Voice
from fastspeech.audio.features.pitch import track_pitch
from fastspeech.vocoders.hifigan import HifiGan, HifiGanShape
from fastspeech.voice import VoiceFile

from ..helpers import read_metrics

pytestmark = pytest.mark.slow

_COMMAND = """
from fastspeech.cli import main
from tools.simulated_cuda import dispatch

def counting(*call, compute=dispatch.compute, calls=[]):
    calls.append(None)
    if len(calls) == 100:
        print("The device is at work.", file=sys.stderr)
    return compute(*call)

dispatch.compute = counting
sys.exit(main({arguments!r}))
"""
TEXT = "The boat moved slowly. It was late."


@pytest.fixture
def start(on_device):
    def start_command(*arguments, processes=1):
        return on_device(_COMMAND.format(arguments=[*map(str, arguments)]), processes)

    return start_command


@pytest.fixture
def command(start):
    """Run one to its end, and give its log. It must have used the device, with no fallback."""

    def run_command(*arguments, processes=1):
        log = start(*arguments, processes=processes).finish().log
        assert "The device is at work." in log
        assert not re.search("Going on without|Attention is padded|Using torch's|Traceback", log), (
            log
        )
        return log

    return run_command


@pytest.fixture
def data_key(data):
    return f"data.path={data.path}"


def seconds_of_sound(path):
    samples, rate = soundfile.read(path)
    assert np.isfinite(samples).all() and np.abs(samples).max() > 0.01
    return len(samples) / rate


@pytest.mark.parametrize(
    ("precision", "keys"),
    [
        ("fp16_master", ["init_from=null"]),
        ("bf16_master", ["model=small", "model.attention=true", "train.optimizer=adamw"]),
        ("bf16_amp", ["init_from=null"]),
        ("fp16_master", []),
        ("bf16_master", ["init_from=starter"]),
        ("fp16_amp", ["init_from=starter"]),
    ],
    ids=lambda value: value if isinstance(value, str) else " ".join(value) or "default",
)
def test_a_run_trains_validates_stops_and_resumes(command, data_key, tmp_path, precision, keys):
    run_dir, steps = tmp_path / "run", 6
    schedule = [f"train.max_steps={steps}", "train.batch_frames=700", "train.checkpoint_every=4"]
    train = "train", data_key, f"precision={precision}", *keys, *schedule, f"run_dir={run_dir}"
    log = command(*train, "train.max_minutes=0")
    assert f"using {precision}" in log and "device=cuda kernels=native" in log
    assert "Step: CUDA graphs." in log and "Saved at step 1." in log

    log = command("train", f"run_dir={run_dir}")
    assert "from step 1." in log and log.count("Step: CUDA graphs.") == 2
    lines = read_metrics(run_dir)
    assert [line["step"] for line in lines] == [*range(1, steps + 1)]
    assert [line["step"] for line in lines if "val_loss" in line] == [1, 4, 6]
    assert [line["step"] for line in lines if "discriminator_loss" in line] == [4, 5, 6]
    assert 0 < lines[-1]["sampler_loss"] < 10
    assert np.isfinite([*lines[-1].values()]).all() and lines[-1]["skipped_steps"] < steps
    assert Voice.load(run_dir, device="cpu").speak("Hello.").audio.any()


@pytest.mark.parametrize("precision", ["fp16_master", "bf16_amp"])
def test_a_run_on_many_speakers_learns_to_clone(
    command, many_speakers, reference, tiny_model, tmp_path, precision
):
    model = (f"model.{k}={v}" for k, v in (asdict(tiny_model) | {"profiles": True}).items())
    keys = f"data.path={many_speakers.path}", "model=small", *model, f"precision={precision}"
    schedule, run_dir = ("train.max_steps=8", "train.batch_frames=900"), tmp_path / "run"
    log = command("train", *keys, *schedule, f"run_dir={run_dir}")
    assert f"using {precision}" in log and "Step: CUDA graphs." in log
    last = read_metrics(run_dir)[-1]
    assert np.isfinite([*last.values()]).all() and last["skipped_steps"] < 8
    assert VoiceFile.load(run_dir).weights["profile_reader.frame_query.weight"].any()
    assert Voice.load(run_dir, device="cpu").clone(reference).speak("Hello.").audio.any()


def test_a_mel_model_trains_and_speaks_without_kernels_or_graphs(command, data_key, tmp_path):
    plain = "kernels=reference", "train.cuda_graph=false", "train.batch_frames=700"
    keys = data_key, "model.output=mel", "train.max_steps=2", *plain
    command("train", *keys, f"run_dir={tmp_path}/run")
    command("infer", f"ckpt={tmp_path}/run", "kernels=reference", f"out={tmp_path}/a.wav")
    assert seconds_of_sound(tmp_path / "a.wav") > 0.5


def test_two_gpus_take_the_steps_of_one_that_accumulates(command, data_key, tmp_path):
    schedule = "train.max_steps=4", "train.batch_frames=700"
    train = "train", data_key, "init_from=null", "precision=fp16_master", *schedule
    log = command(*train, f"run_dir={tmp_path}/two", processes=2)
    assert "device=cuda:0" in log and "processes=2" in log
    command(*train, f"run_dir={tmp_path}/one", "train.accumulate=2")
    weights = [VoiceFile.load(tmp_path / name).weights for name in ("one", "two")]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize("precision", ["auto", "fp32", "fp16_master", "fp16_amp"])
def test_infer_says_what_a_cpu_says(command, tmp_path, precision):
    command("infer", f"text={TEXT}", f"precision={precision}", f"out={tmp_path}/a.wav")
    expected = Voice.load("starter", device="cpu").speak(TEXT)
    seconds = len(expected.audio) / expected.sample_rate
    assert seconds_of_sound(tmp_path / "a.wav") == pytest.approx(seconds, rel=0.02)
    spectra = [mel.mean(axis=1) for mel in (np.load(tmp_path / "a.npy"), expected.mel)]
    np.testing.assert_allclose(*spectra, atol=0.2)


@pytest.mark.parametrize("precision", ["fp16_master", "bf16_amp"])
def test_a_clone_speaks_the_take_that_it_does_on_a_cpu(command, reference, tmp_path, precision):
    text, take = "Are *you* going home?", {"temperature": 1.5, "seed": 3}
    keys = (
        f"reference={reference}",
        f"precision={precision}",
        *(f"{k}={v}" for k, v in take.items()),
    )
    command("infer", f"text={text}", *keys, f"out={tmp_path}/a.wav")
    expected = Voice.load(device="cpu", precision="fp32").clone(reference).speak(text, **take)
    assert seconds_of_sound(tmp_path / "a.wav") == pytest.approx(expected.seconds, rel=0.02)
    heard = soundfile.read(tmp_path / "a.wav", dtype="float32")[0]
    ours, theirs = (track_pitch(each, expected.settings) for each in (heard, expected.audio))
    ours, theirs = (each[: min(len(ours), len(theirs))] for each in (ours, theirs))
    voiced = (ours > 0) & (theirs > 0)
    assert np.median(np.abs(12 * np.log2(ours[voiced] / theirs[voiced]))) < 0.3


def test_infer_takes_markup_a_blend_and_each_vocoder(command, tmp_path):
    shape = HifiGanShape(80, "2", 8, [16, 16], [16, 16], [3], [[1, 2]])
    mel = {"sampling_rate": 22_050, "n_fft": 1024, "win_size": 1024, "hop_size": 256}
    (tmp_path / "config.json").write_text(
        json.dumps(asdict(shape) | mel | {"fmin": 0, "fmax": 8000})
    )
    torch.save({"generator": HifiGan(shape).state_dict()}, tmp_path / "generator.pt")
    text = '<speak>One <break time="1s"/><prosody rate="slow" pitch="+2st">two</prosody>.</speak>'
    for vocoder in ("griffin_lim", tmp_path / "generator.pt"):
        controls = "speaker=john,kathleen", "energy=-3", "pace=1.2", f"vocoder={vocoder}"
        command("infer", f"text={text}", *controls, f"out={tmp_path}/a.wav")
        assert seconds_of_sound(tmp_path / "a.wav") > 1.2


def test_a_plan_is_edited_and_a_text_is_streamed(on_device, run):
    code = f"""
from fastspeech import Voice
for ckpt in ("starter", {str(run)!r}):
    voice = Voice.load(ckpt, device="cuda")
    plan = voice.plan("Hello, world.")
    before = len(voice.render(plan).audio)
    for phone in plan.words[1].phones:
        phone.duration *= 2
        phone.pitch *= 1.1
    assert len(voice.render(plan).audio) > before
    assert len(list(voice.stream({TEXT!r}))) == 2
print("Spoken.", file=sys.stderr)
"""
    assert "Spoken." in on_device(code).finish().log


@pytest.fixture
def recogniser(tmp_path):
    """The folder of a tiny wav2vec2 that has learnt nothing."""
    transformers, folder = pytest.importorskip("transformers"), tmp_path / "recogniser"
    letters = ["<pad>", "<unk>", "|", *string.ascii_uppercase]
    (tmp_path / "vocab.json").write_text(json.dumps({c: n for n, c in enumerate(letters)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(tmp_path / "vocab.json"))
    extractor = transformers.Wav2Vec2FeatureExtractor()
    transformers.Wav2Vec2Processor(extractor, tokenizer).save_pretrained(folder)
    sizes = {"hidden_size": 48, "intermediate_size": 8, "num_hidden_layers": 1, "conv_dim": [8] * 7}
    config = transformers.Wav2Vec2Config(vocab_size=len(letters), **sizes)
    transformers.Wav2Vec2ForCTC(config).save_pretrained(folder)
    return folder


def test_evaluate_scores_a_voice_and_its_recordings(command, data_key, recogniser, tmp_path):
    keys = "ckpt=starter", data_key, "clips=1", f"recogniser={recogniser}", "mos=true"
    command("evaluate", *keys, f"out={tmp_path}/scores")
    scores = json.loads((tmp_path / "scores/scores.json").read_text())["voice"]
    assert scores["mos"] > 3.5 and scores["wer"] > 0.9 and 0 < scores["mcd_db"] < 20


def test_export_writes_the_mels_of_a_corpus(command, data_key, run, tmp_path):
    command("export", f"ckpt={run}", "format=mels", data_key, f"out={tmp_path}/mels")
    mels = [np.load(path) for path in (tmp_path / "mels").rglob("*.npy")]
    assert len(mels) == 12 and all(np.isfinite(mel).all() and len(mel) == 80 for mel in mels)


@pytest.mark.parametrize("format", ["onnx", "piper"])
def test_export_writes_a_graph_where_there_is_a_gpu(start, run, tmp_path, format):
    start("export", f"ckpt={run}", f"format={format}", f"out={tmp_path}/a.onnx").finish()
    assert (tmp_path / "a.onnx").stat().st_size > 100_000


def test_serve_answers_whole_and_streamed(start, tmp_path):
    server = start("serve", "port=0")
    server.wait_until(lambda: (tmp_path / "0.log").exists() and "Serving" in server.log)
    url = re.search(r"http://127\.0\.0\.1:\d+/v1", server.log)[0] + "/audio/speech"
    with requests.Session() as http:
        http.trust_env = False  # no proxy
        whole = http.post(url, json={"input": TEXT, "response_format": "wav"}, timeout=60)
        streamed = http.post(url, json={"input": TEXT, "stream_format": "sse"}, timeout=60)
    (tmp_path / "a.wav").write_bytes(whole.content)
    assert seconds_of_sound(tmp_path / "a.wav") > 1.5 and "speech.audio.done" in streamed.text
    server.processes[0].terminate()
    assert "The device is at work." in server.finish().log
