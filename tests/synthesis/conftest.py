import pytest

from fastspeech import Voice


@pytest.fixture(scope="session")
def voice(run):
    return Voice.load(run, device="cpu")


@pytest.fixture(scope="session")
def mel_voice(mel_run):
    return Voice.load(mel_run, device="cpu")


@pytest.fixture(params=["voice", "mel_voice"])
def each_head(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def starter():
    return Voice.load(device="cpu")
