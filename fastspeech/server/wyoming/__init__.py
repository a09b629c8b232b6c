"""Wyoming, the protocol by which Home Assistant asks for speech. It needs the package `wyoming`."""

from fastspeech.server.wyoming.server import WyomingServer

__all__ = ["WyomingServer"]
