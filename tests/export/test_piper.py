import json
import shutil
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import sherpa_onnx
import soundfile
import torch
from piper import PiperVoice, SynthesisConfig
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP, phonemes_to_ids
from piper.phonemize_espeak import EspeakPhonemizer

from fastspeech import Voice
from fastspeech.audio import MelSettings
from fastspeech.audio.features.mel import mel_filterbank
from fastspeech.cli import main
from fastspeech.errors import ConfigError, VoiceError
from fastspeech.export.onnx_file import write_onnx
from fastspeech.export.piper import sentence, write_piper
from fastspeech.export.piper.files import READ_OTHERWISE
from fastspeech.export.piper.phonemes import espeak_voice, phoneme_ids, spellings
from fastspeech.export.piper.tokenizer import Tokenizer
from fastspeech.model.loading import build_model
from fastspeech.ops.tracing import exporting
from fastspeech.text import PAUSES, SymbolTable, split_words, transcribe
from fastspeech.text.g2p import espeak
from fastspeech.vocoders.source_filter import CHANNELS, Renderer
from fastspeech.voice import VoiceFile, VoiceInfo

from ..helpers import ROOT, python

pytestmark = pytest.mark.filterwarnings("error::torch.jit.TracerWarning")

# eSpeak NG joins none of its words, so Piper's phonemes hold all that ours do.
TEXT = "Hello, dear George; why choose four buttons? Fire destroyed our little house."
PLAIN = SynthesisConfig(normalize_audio=False)


@pytest.fixture(scope="module")
def starter():
    info = VoiceInfo('Zoë "Z"', None, "CC0-1.0", ("Read by Kim.",))
    return replace(VoiceFile.load("starter"), info=info)


@pytest.fixture(scope="module")
def exported(starter, tmp_path_factory):
    return write_piper(starter, tmp_path_factory.mktemp("piper") / "new folder" / "V.onnx")[0]


@pytest.fixture(scope="module")
def piper(exported):
    return PiperVoice.load(exported)


@pytest.fixture(scope="module")
def ours():
    return Voice.load(device="cpu", precision="fp32")


def test_the_settings_and_the_graph_say_whose_voice_it_is(exported):
    info = {"name": 'Zoë "Z"', "author": None, "licence": "CC0-1.0", "credits": ["Read by Kim."]}
    settings = json.loads(exported.with_suffix(".onnx.json").read_bytes())
    assert settings["fastspeech"] == {"version": 1, **info}
    metadata = {entry.key: entry.value for entry in onnx.load(exported).metadata_props}
    assert {key: json.loads(metadata[key]) for key in info} == info


def test_home_assistant_shows_the_name_and_licence_and_can_find_the_file(exported):
    settings = json.loads(exported.with_suffix(".onnx.json").read_bytes())
    assert settings["audio"]["quality"] == 'Zoë "Z", CC0-1.0'
    assert "dataset" not in settings and settings["language"]["code"] == "en_US"


def said(piper, text, **settings):
    chunks = piper.synthesize(text, replace(PLAIN, **settings))
    return np.concatenate([chunk.audio_float_array for chunk in chunks])


def from_phonemes(piper, phonemes, **settings):
    ids = piper.phonemes_to_ids(list(phonemes))
    return piper.phoneme_ids_to_audio(ids, replace(PLAIN, **settings))


def assert_alike(audio, expected, voice):
    assert len(audio) == len(expected)
    mel = Renderer(voice.mel, torch.from_numpy(voice.filterbank)).mel
    one, other = (mel(torch.tensor(each, dtype=torch.float32)) for each in (audio, expected))
    assert (one - other).abs().mean() < 0.01


@pytest.mark.parametrize(("speaker", "scale"), [(0, 1), (1, 2), (2, 0.625)])
def test_piper_says_what_the_voice_says(piper, ours, starter, speaker, scale):
    assert piper.config.speaker_id_map[ours.speakers[speaker]] == speaker
    expected = ours.speak(TEXT, speaker=ours.speakers[speaker], pace=1 / scale).audio
    assert_alike(said(piper, TEXT, speaker_id=speaker, length_scale=scale), expected, starter)


def test_pipers_command_line_runs_it(exported, piper, tmp_path):
    options = ["--speaker", "1", "--length-scale", "1.5", "--no-normalize"]
    python("-m", "piper", "-m", exported, "-f", tmp_path / "a.wav", *options, input=TEXT)
    audio, rate = soundfile.read(tmp_path / "a.wav")
    assert rate == 22_050
    np.testing.assert_allclose(audio, said(piper, TEXT, speaker_id=1, length_scale=1.5), atol=1e-4)


@pytest.mark.parametrize("batch", [1, 2])
def test_sherpa_onnx_says_the_same_however_it_groups_sentences(exported, piper, starter, batch):
    tokens = exported.with_suffix(".tokens.txt")
    vits = sherpa_onnx.OfflineTtsVitsModelConfig(model=str(exported), tokens=str(tokens))
    model = sherpa_onnx.OfflineTtsModelConfig(vits=vits)
    tts = sherpa_onnx.OfflineTts(sherpa_onnx.OfflineTtsConfig(model, max_num_sentences=batch))
    config = sherpa_onnx.GenerationConfig()
    config.sid, config.speed, config.silence_scale = 2, 2, 1
    sentences = EspeakPhonemizer().phonemize(tts.lang, TEXT)
    config.phoneme_codepoints = [[ord(point) for point in each] for each in sentences]
    audio = tts.generate("", config)
    assert (tts.num_speakers, audio.sample_rate) == (3, 22_050)
    assert_alike(audio.samples, said(piper, TEXT, speaker_id=2, length_scale=0.5), starter)


def read(symbols, language, phonemes):
    table = spellings(symbols, language)
    ids = {point: [index] for point, index in phoneme_ids(table).items()}
    tokenizer = Tokenizer(SymbolTable(symbols), table)
    return tokenizer(torch.tensor(phonemes_to_ids(list(phonemes), ids)))[0].tolist()


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en-us", "Four buttons, hurry: George destroyed our idea!"),
        ("en-gb", "Go here now?"),
        ("nl", "De leeuw heeft een eitje gehad, in het nieuwe huis."),
        ("de", "Zwei Pferde hätten heute Bücher"),
        ("fr", "Les enfants, bon vin."),
        ("it", "La pizza è bella."),
        ("ru", "Люблю тебя, моя семья."),
        ("vi", "Xin chào các bạn."),
    ],
)
def test_pipers_phonemes_become_our_tokens(language, text):
    words, _ = split_words(text if text[-1] in "?!." else text + ".", language)
    phones = transcribe(words, language).phones
    symbols = sorted({*PAUSES, *(phone.symbol for phone in phones)})
    [phonemes] = EspeakPhonemizer().phonemize(espeak_voice(language), text)
    assert read(symbols, language, phonemes) == SymbolTable(symbols).encode(phones).tolist()


@pytest.mark.parametrize(
    ("phonemes", "expected"),
    [
        ("tsta", "ts t a ."),
        ("tstststa", "ts ts ts t a ."),  # each match hides the "st" that starts inside it
        ("sta", "st a ."),
        ("ar.a ar.", "a r. a a r ."),
        ("a.a. a", "a a . a ."),
        ("dʰɑːʲ", "t aː ."),
        (" ,ˈ a ;, ?! a,", "a , a ,"),
        ("ʦa", "ts a ."),
        ("", ""),
    ],
)
def test_the_longest_phone_wins_and_an_unknown_one_gets_the_nearest(phonemes, expected):
    symbols = [*PAUSES, "a", "aː", "r", "r.", "s", "st", "t", "ts"]
    found = [symbols[symbol] for symbol, _, _ in read(symbols, "hi", phonemes)]
    assert found == ["<start>", *expected.split()]


def test_the_ids_are_pipers_own(piper):
    usual = {point: ids for point, ids in DEFAULT_PHONEME_ID_MAP.items() if len(point) == 1}
    assert usual.items() <= piper.config.phoneme_id_map.items()


def test_piper_finds_the_espeak_voice_that_we_use():
    phonemizer = EspeakPhonemizer()
    for language in ("en", "en-gb", "EN_us", "pt-br", "es-419", "nb", "fr-fr", "zh"):
        [phonemes] = phonemizer.phonemize(espeak_voice(language), "3")
        assert phonemes[0] == "".join(espeak.pronounce("3", language)[0])[0]


@pytest.mark.parametrize("ids", [[], [0], [1, 0, 2], [1, 10, 8, 3, 120, 122, 2], [9999, -5]])
def test_with_nothing_to_say_it_gives_true_silence(piper, ids):
    audio = piper.phoneme_ids_to_audio(ids)
    assert audio.size > 1 and not audio.any()


def test_every_phoneme_and_any_length_scale_gives_audio(piper):
    audio = from_phonemes(piper, piper.config.phoneme_id_map)
    assert 0.05 < np.abs(audio).max() <= 1
    for wild, limit in ((0, 0.25), (-1, 0.25), (1e9, 4)):
        expected = said(piper, "Hi.", length_scale=limit)
        assert np.array_equal(said(piper, "Hi.", length_scale=wild), expected)


def test_a_sentence_that_runs_on_is_said_in_parts(piper):
    first, second = "hˈaɪ " * 29 + "ðˈɛɹ, ", "nˈoʊ " * 30
    parts = [from_phonemes(piper, part) for part in (first, second)]
    assert np.array_equal(from_phonemes(piper, first + second), np.concatenate(parts))
    for unit, most in (("nˈoʊ ", 50), ("ti", 250)):  # with no comma, and with no space
        # Unsampled, since a part that ends in another pause would be another take.
        texts = (unit * most * n for n in (1, 2, 3))
        once, twice, thrice = (from_phonemes(piper, text, noise_scale=0.0) for text in texts)
        assert np.array_equal(thrice[: len(once) // 2], twice[: len(once) // 2])
        assert np.array_equal(thrice[-len(once) // 2 :], twice[-len(once) // 2 :])
        assert len(thrice) == pytest.approx(3 * len(once), rel=0.01)


@pytest.mark.slow
def test_one_speaker_with_attention_at_another_rate(starter, tiny_model, tmp_path):
    mel, sizes = MelSettings.at(16_000), replace(tiny_model, attention=True)
    changes = {"mel": mel, "filterbank": mel_filterbank(mel), "speakers": starter.speakers[:1]}
    voice = replace(starter, model=sizes, can_clone=False, **changes)
    weights = {name: each.numpy() for name, each in build_model(voice).state_dict().items()}
    weights["speakers.frame_mean"] = starter.weights["speakers.frame_mean"][:1]
    weights["variance_adaptor.duration.out.bias"].fill(1.5)
    replace(voice, weights=weights).save(tmp_path / "voice.safetensors")
    assert main(["export", f"ckpt={tmp_path}", "format=piper", f"out={tmp_path}/V.onnx"]) == 0
    piper = PiperVoice.load(tmp_path / "V.onnx")
    assert piper.config.sample_rate == 16_000
    assert_alike(said(piper, TEXT), Voice.load(tmp_path, precision="fp32").speak(TEXT).audio, voice)


@pytest.mark.parametrize("rate", [16_000, 22_050, 30_000, 44_100, 48_000])
def test_the_products_render_what_the_fft_does(rate):
    mel, rows = MelSettings.at(rate), torch.rand(9, CHANNELS)
    rows[:, -1] += 90
    expected = Renderer(mel, None)(rows)
    with exporting():
        torch.testing.assert_close(Renderer(mel, None)(rows), expected, atol=1e-4, rtol=0)


def test_a_graph_that_strays_from_the_voice_is_refused(starter, tmp_path, monkeypatch):
    monkeypatch.setattr(sentence, "CEILING", 0.1)
    with pytest.raises(VoiceError, match="differs from the voice's"):
        write_piper(starter, tmp_path / "V.onnx")
    assert not any(tmp_path.iterdir())


def test_a_voice_that_piper_cannot_run_gets_the_reason(starter, random_voice, tmp_path):
    tonal = replace(starter, language="cmn", symbols=(*starter.symbols[:-2], "a55", "a51"))
    diverged = {**starter.weights, "head.sharpening": np.full(2, np.nan, np.float32)}
    for voice, reason in (
        (random_voice, "only a mel.*without model.output=mel"),
        (replace(starter, language="characters"), "reads letters.*format=onnx"),
        (tonal, '"a55" and "a51" alike.*format=onnx'),
        (replace(starter, language="pt-br"), "other phones.*format=onnx"),
        (replace(starter, weights=diverged), "NaN"),
    ):
        with pytest.raises(VoiceError, match=reason):
            write_piper(voice, tmp_path / "V.onnx")
    assert not any(tmp_path.iterdir())


def test_a_ligature_between_brackets_is_said(piper):
    assert np.array_equal(said(piper, "[[ bɹˈɪʤ ]]"), said(piper, "[[ bɹˈɪdʒ ]]"))


@pytest.mark.slow
def test_just_the_languages_that_piper_reads_otherwise_are_refused():
    lines = python("-m", "benchmarks.quality.piper_phones", cwd=ROOT).stdout.splitlines()
    shares = {name: float(share.rstrip("%")) for name, share in map(str.split, lines)}
    unlike = {name.partition("-")[0] for name, share in shares.items() if share > 3}
    assert len(shares) > 100 and unlike == set(READ_OTHERWISE)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("name", ["V.onnx", "V.onnx.json", "V.tokens.txt"])
@pytest.mark.parametrize("after_an_export", [False, True])
def test_a_users_file_is_kept(starter, exported, tmp_path, name, after_an_export):
    if after_an_export:
        shutil.copytree(exported.parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(ConfigError, match=f"{name}.*Move what you want"):
        write_piper(starter, tmp_path / "V.onnx")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("kind", ["onnx", "piper"])
def test_its_own_ckpt_and_another_programs_graph_are_kept(starter, tmp_path, capsys, kind):
    starter.save(ckpt := tmp_path / "voice.onnx")
    onnx.save(onnx.ModelProto(producer_name="pytorch"), other := tmp_path / "other.onnx")
    before = contents(tmp_path)
    for out in (ckpt, other):
        assert main(["export", f"ckpt={ckpt}", f"format={kind}", f"out={out}"]) == 2
        assert "no record of writing" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_it_exports_again_and_beside_another(starter, random_voice, exported, tmp_path, capsys):
    for file in exported.parent.iterdir():
        for stem in "VW":
            shutil.copy(file, tmp_path / file.name.replace("V", stem))
    (tmp_path / "V.onnx").unlink()  # its settings are still known for ours
    other = {name: data for name, data in contents(tmp_path).items() if name[0] == "W"}
    replace(starter, language="en-gb").save(ckpt := tmp_path / "british.safetensors")
    assert main(["export", f"ckpt={ckpt}", "format=piper", f"out={tmp_path}/V.onnx"]) == 0
    notices = capsys.readouterr().err
    assert all(word in notices for word in ("numbers", "heteronyms", "noise_w", "V.tokens.txt"))
    settings = json.loads((tmp_path / "V.onnx.json").read_bytes())
    assert (settings["language"]["code"], settings["espeak"]["voice"]) == ("en_GB", "en")

    write_onnx(random_voice, tmp_path / "V.onnx")  # for which Piper's files would be stale
    assert onnxruntime.InferenceSession(tmp_path / "V.onnx").get_inputs()[0].name == "phones"
    assert set(contents(tmp_path)) == {"V.onnx", ckpt.name, *other}
    assert other.items() <= contents(tmp_path).items()
