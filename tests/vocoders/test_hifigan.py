import json
import warnings
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn.functional import leaky_relu

from fastspeech.audio import MelSettings
from fastspeech.errors import ConfigError, VoiceError
from fastspeech.vocoders import GriffinLim
from fastspeech.vocoders.loading import load_vocoder

MEL = {"num_mels": 80, "n_fft": 1024, "hop_size": 256, "win_size": 1024, "sampling_rate": 22050}
MEL |= {"fmin": 0, "fmax": 8000}
# The public layouts, with fewer channels. v2 differs from v1 only in their number.
V1 = {
    "upsample_rates": [8, 8, 2, 2],
    "upsample_kernel_sizes": [16, 16, 4, 4],
    "upsample_initial_channel": 32,
    "resblock_kernel_sizes": [3, 7, 11],
    "resblock_dilation_sizes": [[1, 3, 5]] * 3,
}
V3 = {
    "resblock": "2",
    "upsample_rates": [8, 8, 4],
    "upsample_kernel_sizes": [16, 16, 8],
    "upsample_initial_channel": 16,
    "resblock_kernel_sizes": [3, 5, 7],
    "resblock_dilation_sizes": [[1, 2], [2, 6], [3, 12]],
}


def load(path, device="cpu"):
    return load_vocoder(path, MelSettings(), torch.ones(80, 513, device=device))


def save(path, weights, config, **options):
    torch.save({"generator": weights}, path, **options)
    path.with_name("config.json").write_text(json.dumps(MEL | config))
    return path


def with_weight_norms(model, norm=nn.utils.weight_norm):
    """Each has a length that is not its direction's own, as after training."""
    for layer in list(model.modules()):
        if isinstance(layer, nn.Conv1d | nn.ConvTranspose1d):
            layer.reset_parameters()
            with warnings.catch_warnings(action="ignore"):  # the public files have the old kind
                norm(layer)
    for name, length in model.named_parameters():
        if name.endswith(("weight_g", "original0")):
            nn.init.uniform_(length, 0.5, 1.5)
    return model


class PlainV3(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv_pre = nn.Conv1d(80, 16, 7, padding="same")
        stages = [(16, 8, 16, 8, 4), (8, 4, 16, 8, 4), (4, 2, 8, 4, 2)]
        self.ups = nn.ModuleList(nn.ConvTranspose1d(*stage) for stage in stages)
        self.resblocks = nn.ModuleList()
        for width in (8, 4, 2):
            for size, dilations in ((3, (1, 2)), (5, (2, 6)), (7, (3, 12))):
                convs = [nn.Conv1d(width, width, size, 1, "same", d) for d in dilations]
                self.resblocks.append(nn.ModuleDict({"convs": nn.ModuleList(convs)}))
        self.conv_post = nn.Conv1d(2, 1, 7, padding="same")

    def forward(self, mel):
        x = self.conv_pre(mel.T)
        for up, start in zip(self.ups, (0, 3, 6), strict=True):
            x, results = up(leaky_relu(x, 0.1)), []
            for block in self.resblocks[start : start + 3]:
                y = x + block.convs[0](leaky_relu(x, 0.1))
                results.append(y + block.convs[1](leaky_relu(y, 0.1)))
            x = torch.stack(results).mean(dim=0)
        return self.conv_post(leaky_relu(x)).tanh()[0]


@pytest.fixture
def generator(tmp_path):
    return save(tmp_path / "generator_v3", with_weight_norms(PlainV3()).state_dict(), V3)


def assert_same_audio(ours, theirs):
    for frames in (1, 9):
        mel = torch.randn(frames, 80)
        expected = theirs(mel).detach()
        assert expected.shape == (256 * frames,) and expected.std() > 0.01
        torch.testing.assert_close(ours(mel), expected, atol=1e-5, rtol=0)


@pytest.mark.slow
def test_v1_matches_the_generator_in_transformers(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.SpeechT5HifiGanConfig(**V1, normalize_before=False)
    theirs = with_weight_norms(transformers.SpeechT5HifiGan(config))
    weights = {
        name.replace("upsampler", "ups"): weight for name, weight in theirs.named_parameters()
    }
    assert_same_audio(load(save(tmp_path / "g", weights, V1 | {"resblock": "1"})), theirs)


@pytest.mark.parametrize("norm", [nn.utils.weight_norm, nn.utils.parametrizations.weight_norm, id])
@pytest.mark.parametrize("zipped", [True, False], ids=["zip", "pickle of torch 1.4"])
def test_v3_matches_a_plain_construction(tmp_path, norm, zipped):
    theirs = with_weight_norms(PlainV3(), norm)
    path = save(tmp_path / "g", theirs.state_dict(), V3, _use_new_zipfile_serialization=zipped)
    assert_same_audio(load(path), theirs)


def test_it_works_on_the_device_of_the_filterbank(generator):
    assert load(generator, "meta")(torch.ones(3, 80, device="meta")).shape == (768,)
    assert isinstance(load("griffin_lim"), GriffinLim)


def test_a_folder_gives_its_one_generator_or_its_newest(generator):
    folder, mel = generator.parent, torch.randn(2, 80)
    (folder / "README.md").touch()
    assert torch.equal(load(folder)(mel), load(generator)(mel))
    (folder / "generator_v1").touch()
    with pytest.raises(VoiceError, match="generator_v1, generator_v3"):
        load(folder)
    for name in ("g_00005000", "do_00010000"):
        (folder / name).touch()
    newest = generator.rename(folder / "g_00010000")
    assert torch.equal(load(str(folder))(mel), load(newest)(mel))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *(({name: 7}, f"{name} is 7, and the voice's is {value}") for name, value in MEL.items()),
        ({"fmax": None}, "fmax is 11025"),
        ({"upsample_rates": [8, 8, 2]}, "256 samples a frame"),
        ({"upsample_rates": None}, "damaged"),
        ({"resblock": "3"}, "resblock is '3'"),
        ({"resblock": "1"}, "do not fit"),
        ({"upsample_initial_channel": 2**20}, "do not fit"),
    ],
)
def test_other_settings_are_refused_by_name(generator, change, message):
    generator.with_name("config.json").write_text(json.dumps(MEL | V3 | change))
    with pytest.raises(VoiceError, match=message):
        load(generator)


def test_a_missing_or_wrong_config_is_named(generator):
    config = generator.with_name("config.json")
    for text, message in (("{}", "no setting 'sampling_rate'"), ("{", "damaged")):
        config.write_text(text)
        with pytest.raises(VoiceError, match=message):
            load(generator)
    config.unlink()
    with pytest.raises(VoiceError, match=r"config\.json is missing"):
        load(generator)
    with pytest.raises(ConfigError, match="Give griffin_lim"):
        load("hifigan")


@pytest.mark.parametrize("zipped", [True, False])
def test_a_file_cut_anywhere_is_refused(generator, zipped):
    torch.save(torch.load(generator), generator, _use_new_zipfile_serialization=zipped)
    whole = generator.read_bytes()
    for size in (0, 10, 500, len(whole) // 2, len(whole) - 30):
        generator.write_bytes(whole[:size])
        with pytest.raises(VoiceError, match="cut short"):
            load(generator)


def test_other_contents_are_refused(generator):
    diverged = torch.load(generator)
    diverged["generator"]["conv_post.bias"] *= torch.nan
    cases = {"discriminators": {"mpd": {}, "msd": {}}, "no generator": [1], "NaN": diverged}
    for message, contents in cases.items():
        torch.save(contents, generator)
        with pytest.raises(VoiceError, match=message):
            load(generator)


def test_loading_runs_no_code_from_the_file(generator):
    mark = generator.with_name("mark")

    class Touch:
        def __reduce__(self):
            return Path.touch, (mark,)

    torch.save({"generator": Touch()}, generator)
    with pytest.raises(VoiceError, match="plain tensors"):
        load(generator)
    assert not mark.exists()
