import ctypes
import logging
import multiprocessing
import os
import shutil
import socket
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from fastspeech import ops
from fastspeech.audio import MelSettings
from fastspeech.common import files, user_data
from fastspeech.config import DataConfig, ModelConfig, ScheduleConfig, TrainConfig
from fastspeech.engine import acceleration
from fastspeech.model.loading import build_model
from fastspeech.ops import backend
from fastspeech.ops.native import compilers, library
from fastspeech.text import PAUSES
from fastspeech.training import train
from fastspeech.training.references import MIN_SPEAKERS
from fastspeech.utils import capability
from fastspeech.utils.tf32 import allow_tf32
from fastspeech.voice import SpeakerInfo, VoiceFile

ROOT = Path(__file__).parent.parent
# The architecture that users get, and the other head with the attention that it gets.
TINY = ModelConfig("tiny", 32, 1, 1, 2, 8, 48, 8, 0.1, "source_filter", False, melody=True)
TINY_MEL = replace(TINY, output="mel", attention=True)


def pytest_collection_modifyitems(items):
    """Start with the files that are slow throughout, or they would hold up the end."""
    items.sort(key=lambda item: not item.parent.get_closest_marker("slow"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Kernels and features are built from nothing, unless FASTSPEECH_TEST_CACHE keeps them."""
    own = tmp_path_factory.getbasetemp()
    fresh = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache"  # one for all
    os.environ["FASTSPEECH_CACHE"] = os.environ.get("FASTSPEECH_TEST_CACHE") or str(fresh)
    os.environ["FASTSPEECH_DATA"] = str(own / "data")
    files.cache_root.cache_clear()
    user_data.root.cache_clear()


@pytest.fixture
def own_data(tmp_path, monkeypatch):
    """An empty data folder, as on another machine."""
    monkeypatch.setenv("FASTSPEECH_DATA", str(tmp_path / "data"))
    user_data.root.cache_clear()
    yield tmp_path / "data"
    user_data.root.cache_clear()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def default_log_level():
    """A command sets it for the rest of its process, which here is the other tests'."""
    yield
    logging.getLogger("fastspeech").setLevel(logging.NOTSET)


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


@pytest.fixture
def every_precision(monkeypatch):
    """Allow each precision mode on this CPU. Torch runs them all on any, if slowly."""
    for module in ("autocast", "precision"):
        monkeypatch.setattr(f"fastspeech.utils.{module}.shortfall", lambda *_: None)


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
def data(tmp_path_factory):
    """The settings of twelve demo clips, for tests that only read them."""
    return DataConfig(path=copy_demo(tmp_path_factory.mktemp("corpus"), 12))


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """A recording of about 15 seconds to clone, made of demo clips."""
    import soundfile  # which a bare GPU node lacks

    clips = [soundfile.read(path) for path in sorted(files.bundled("data/demo/wavs").iterdir())[:8]]
    samples, rate = np.concatenate([each for each, _ in clips]), clips[0][1]
    path = tmp_path_factory.mktemp("private folder") / "secret memo.wav"
    soundfile.write(path, samples[: 15 * rate], rate)
    return path


@pytest.fixture(scope="session")
def many_speakers(tmp_path_factory):
    """The settings of demo clips that are said to be of enough speakers to learn cloning from."""
    from .helpers import read_metadata, write_metadata  # it imports what a bare GPU node lacks

    folder = copy_demo(tmp_path_factory.mktemp("corpus"), 2 * MIN_SPEAKERS)
    rows = enumerate(read_metadata(folder))
    write_metadata(folder, [(row[0], f"reader{n // 2}", row[1]) for n, row in rows])
    return DataConfig(path=folder)


@pytest.fixture(scope="session")
def configure(data):
    """A maker of short runs of a tiny model, on `data`."""

    def make(run_dir, schedule=None, **changes):
        schedule = ScheduleConfig(**{"max_steps": 12, "batch_frames": 700, **(schedule or {})})
        return replace(
            TrainConfig(
                data=data,
                init_from=None,
                model=TINY,
                precision=None,
                train=schedule,
                kernels="native",
                device="cpu",
                seed=1,
                run_dir=run_dir,
            ),
            **changes,
        )

    return make


@pytest.fixture(scope="session")
def run(tmp_path_factory, configure):
    """A finished run, for tests that only read it."""
    schedule = {"max_steps": 150, "checkpoint_every": 30, "log_every": 10, "learning_rate": 0.01}
    return train(configure(tmp_path_factory.mktemp("run"), schedule)).run_dir


@pytest.fixture(scope="session")
def mel_model():
    return TINY_MEL


@pytest.fixture(scope="session")
def mel_run(tmp_path_factory, configure):
    """As `run`, with the mel head."""
    schedule = {"max_steps": 150, "log_every": 10, "learning_rate": 0.01}
    return train(configure(tmp_path_factory.mktemp("run"), schedule, model=TINY_MEL)).run_dir


@pytest.fixture(scope="session")
def make_random_voice():
    """A maker of voices with three unlike speakers, and with no weight at zero or one."""
    speakers = tuple(SpeakerInfo(name, 90, 2 + i, 20, 9 - i) for i, name in enumerate("abc"))
    symbols, filters = (*PAUSES, *"aeiptks"), torch.ones(80, 513).numpy()

    def make(model, noise=0.1):
        torch.manual_seed(0)
        voice = VoiceFile(model, MelSettings(), "en-us", symbols, speakers, filters, {})
        weights = build_model(voice).state_dict().items()
        return replace(
            voice, weights={k: (w + noise * torch.randn_like(w)).numpy() for k, w in weights}
        )

    return make


# Forked from a server that has imported all this, a process starts in a tenth of the time.
_FORKS = multiprocessing.get_context("forkserver")
_PRELOADED = [
    "fastspeech.training",
    "fastspeech.engine.logging.file_logger",
    "fastspeech.preparation",
]
_FORKS.set_forkserver_preload([*_PRELOADED, "torch._dynamo", "hydra"])
_SET_UP = """
import os, torch
os.environ.update(environment)
os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
torch.set_num_threads(1)
"""


class Processes:
    """Code in processes of its own, with the variables that torchrun would set."""

    def __init__(self, code, log, processes):
        with socket.create_server(("127.0.0.1", 0)) as free:
            meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
        self._log, self.processes = log, []
        for rank in range(processes):
            place = {"RANK": str(rank), "WORLD_SIZE": str(processes), **meeting}
            names = {"log": log, "rank": rank, "environment": {**os.environ, **place}}
            self.processes.append(_FORKS.Process(target=exec, args=(_SET_UP + code, names)))
            self.processes[-1].start()

    @property
    def log(self):
        return self._log.read_text()

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline and self.processes[0].is_alive(), self.log
            time.sleep(0.001)

    def exit_codes(self):
        for process in self.processes:
            process.join(300)
        return [process.exitcode for process in self.processes]

    def finish(self):
        assert set(self.exit_codes()) == {0}, self.log
        return self


@pytest.fixture
def start_processes():
    jobs = []

    def start(code, log, processes=1):
        jobs.append(Processes(code, log, processes))
        return jobs[-1]

    yield start
    for job in jobs:
        for process in job.processes:
            process.kill()


@pytest.fixture
def forbid():
    """Take away the right to read a path. Root, too, is then held to it for this test."""
    changed, rights = [], None
    if os.geteuid() == 0:
        if sys.platform != "linux":
            pytest.skip("root may read anything")
        libc, header = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0)
        rights = (ctypes.c_uint32 * 6)()
        assert libc.capget(header, rights) == 0
        fewer = type(rights)(rights[0] & ~0b110, *rights[1:])  # the two that override a file's mode
        assert libc.capset(header, fewer) == 0

    def take_away(path):
        changed.append((path, path.stat().st_mode))
        path.chmod(0)

    yield take_away
    if rights:
        libc.capset(header, rights)
    for path, mode in changed:
        path.chmod(mode)


@pytest.fixture
def parse():
    """The settings that a command line gives its one job."""

    def settings_of(command, *arguments):
        from fastspeech.cli.application import launch

        jobs = []
        launch(command, jobs.append, arguments)
        return jobs[0].config

    return settings_of


@pytest.fixture
def traced(monkeypatch):
    """As a CUDA graph does, a trace replays operators on the same tensors, and runs no Python."""
    monkeypatch.setattr(
        acceleration, "capture", lambda run, _=None: torch.no_grad()(make_fx(run)())
    )
