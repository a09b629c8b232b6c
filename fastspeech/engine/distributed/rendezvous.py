"""A barrier with no time limit for processes that keep sending heartbeats."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress

from torch.distributed import Store

_HEARTBEAT_SECONDS = 5.0


class Rendezvous:
    """A one-time barrier that fails only if a process is silent for `patience` seconds.

    Create it before any slow preparation: that starts this process's heartbeat thread.
    """

    def __init__(self, store: Store, rank: int, size: int, patience: float) -> None:
        self._store, self._rank, self._size, self._patience = store, rank, size, patience
        self._done = threading.Event()
        threading.Thread(target=self._send_heartbeats, daemon=True).start()

    def _send_heartbeats(self) -> None:
        with suppress(RuntimeError):  # the main thread will find the store gone, too
            while not self._done.wait(min(_HEARTBEAT_SECONDS, self._patience / 10)):
                self._store.add(f"beats/{self._rank}", 1)

    def wait_for_all(self) -> str:
        """Wait until every process has called this, and return a fresh name that all of them share.

        The store outlives a restart, with the addresses of dead processes in it, and the nodes do
        not count restarts alike. So a process believes only an answer to its own random token.
        """
        token = uuid.uuid4().hex
        try:
            return self._lead(token) if self._rank == 0 else self._follow(token)
        finally:
            self._done.set()

    def _lead(self, name: str) -> str:
        """Answer each other rank's token with `name`, and release them once all have confirmed."""
        store = self._store
        for rank in range(1, self._size):
            for _ in self._poll(f"{name}/here/{rank}", rank):
                if store.check([f"asks/{rank}"]):
                    store.set(f"answer/{store.get(f'asks/{rank}').decode()}", name)
        store.set(f"{name}/all", "1")
        return name

    def _follow(self, token: str) -> str:
        """Send `token` to rank 0, confirm the name that comes back, and wait to be released."""
        self._store.set(f"asks/{self._rank}", token)
        name = self._get(f"answer/{token}")
        self._store.set(f"{name}/here/{self._rank}", "1")
        self._get(f"{name}/all")
        return name

    def _get(self, key: str) -> str:
        for _ in self._poll(key, 0):
            pass
        return self._store.get(key).decode()

    def _poll(self, key: str, rank: int) -> Iterator[None]:
        """Yield at intervals until process `rank` has set `key`. Raise if its heartbeat stops."""
        beats, heard = -1, 0.0
        while not self._store.check([key]):
            if beats != (beats := self._store.add(f"beats/{rank}", 0)):
                heard = time.monotonic()
            elif time.monotonic() - heard > self._patience:
                raise RuntimeError(f"process {rank} has been silent for {self._patience:.0f} s")
            yield
            time.sleep(0.02)
