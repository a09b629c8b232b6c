"""Each test that takes one of these voices runs on both backends."""

import pytest

from fastspeech import Voice


@pytest.fixture(scope="session", params=["onnx", "torch"])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def voice(run, backend):
    return Voice.load(run, device="cpu", backend=backend)


@pytest.fixture(scope="session")
def mel_voice(mel_run, backend):
    return Voice.load(mel_run, device="cpu", backend=backend)


@pytest.fixture(params=["voice", "mel_voice"])
def each_head(request, backend):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def starter(backend):
    return Voice.load(device="cpu", backend=backend)
