import pytest

from fastspeech import Voice


@pytest.fixture(scope="session")
def voice(run):
    return Voice.load(run)
