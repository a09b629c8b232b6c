import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from fastspeech import files, ops
from fastspeech.config import DataConfig, ModelConfig, ScheduleConfig, TrainConfig
from fastspeech.ops import backend
from fastspeech.ops.native import compilers, library
from fastspeech.training import train
from fastspeech.utils import capability
from fastspeech.utils.tf32 import allow_tf32

ROOT = Path(__file__).parent.parent
TINY = ModelConfig("tiny", 32, 1, 1, 2, 8, 48, 8, 0.1)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("slow"))  # or they hold up the end


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Kernels and features are built from nothing, unless FASTSPEECH_TEST_CACHE keeps them."""
    own = tmp_path_factory.getbasetemp()
    fresh = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache"  # one for all
    os.environ["FASTSPEECH_CACHE"] = os.environ.get("FASTSPEECH_TEST_CACHE") or str(fresh)
    files.cache_root.cache_clear()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["native", "reference"])
def kernels(request):
    with ops.use_kernels(request.param):
        yield


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    with allow_tf32(False):
        yield torch.device(request.param)


@pytest.fixture
def unloaded():
    """As in a process that has not used a kernel yet."""
    caches = (backend._choose, backend._load, library.load)
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


@pytest.fixture
def edit_source(tmp_path, monkeypatch, unloaded):
    def edit(name, old, new):
        path = shutil.copytree(files.bundled("csrc"), tmp_path / "csrc") / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        monkeypatch.setattr(files, "bundled", lambda name: tmp_path / name)
        monkeypatch.setattr(compilers, "CXX_FLAGS", (*compilers.CXX_FLAGS, "-O0"))  # builds sooner

    return edit


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "ljspeech").is_dir():
        pytest.skip("needs the LJSpeech sample in ../shared")
    return folder


@pytest.fixture
def hardware(monkeypatch):
    """Pretend to have "cpu", "cpu+bf16" or a GPU of a capability like "7.5". Gives its device."""

    def pretend(name):
        monkeypatch.setattr(capability, "cpu_has_bf16_units", lambda: name == "cpu+bf16")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: "." in name)
        if "." not in name:
            return torch.device("cpu")
        version = tuple(map(int, name.split(".")))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _=None: version)
        return torch.device("cuda")

    return pretend


def copy_demo(folder, clips):
    demo = files.bundled("data/demo")
    rows = (demo / "metadata.csv").read_text().splitlines(keepends=True)[:clips]
    (folder / "wavs").mkdir(parents=True)
    (folder / "metadata.csv").write_text("".join(rows))
    for row in rows:
        shutil.copy(demo / "wavs" / f"{row.partition('|')[0]}.ogg", folder / "wavs")
    return folder


@pytest.fixture
def corpus(tmp_path):
    """Twelve demo clips that a test may change."""
    return copy_demo(tmp_path / "corpus", 12)


@pytest.fixture(scope="session")
def tiny_model():
    return TINY


@pytest.fixture(scope="session")
def configure(tmp_path_factory):
    """A maker of short runs of a tiny model, on twelve demo clips."""
    data = DataConfig(copy_demo(tmp_path_factory.mktemp("corpus"), 12))

    def make(run_dir, schedule=None, **changes):
        schedule = ScheduleConfig(**{"max_steps": 12, "batch_frames": 700, **(schedule or {})})
        return replace(
            TrainConfig(data, TINY, None, schedule, "native", "cpu", 1, run_dir), **changes
        )

    return make


@pytest.fixture(scope="session")
def run(tmp_path_factory, configure):
    """A finished run, for tests that only read it."""
    schedule = {"max_steps": 150, "checkpoint_every": 30, "log_every": 10, "learning_rate": 0.01}
    return train(configure(tmp_path_factory.mktemp("run"), schedule)).run_dir
