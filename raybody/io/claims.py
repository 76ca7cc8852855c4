"""Keeps two jobs from writing to one folder, on any storage and without trusting clocks.

A job writes a claim, and holds the folder once it sees no other. It rewrites the claim every few
seconds, so a claim that stops changing belongs to a job that was killed.
"""

import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from raybody.errors import RaybodyError, StorageError
from raybody.io.storage import Folder, is_litter

CLAIMS = "_claims"
_BEAT_S, _EXPIRY_S = 2.0, 20.0


class Claim:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._claims = folder, folder / CLAIMS
        self._name = f"{uuid.uuid4().hex}.{_this_machine()}.{os.getpid()}"
        self._renewed_at = 0.0
        self._lock = threading.Lock()

    def check(self) -> None:
        """Call before a write. A job that was paused or cut off may have been replaced."""
        if time.monotonic() - self._renewed_at > _EXPIRY_S / 2:
            self._renew()

    def _acquire(self) -> None:
        first_seen: dict[str, tuple[bytes, float]] = {}
        while True:
            self._write("waiting")
            if not (others := self._others()):
                return self._write("holding")
            for name, text in others.items():
                before, since = first_seen.setdefault(name, (text, time.monotonic()))
                if text == before:
                    if time.monotonic() - since > _EXPIRY_S or _ran_here_and_ended(name):
                        self._claims.delete(name)
                elif text.startswith(b"holding") or name < self._name:
                    raise RaybodyError(
                        f"Another job is writing to {self._folder}. "
                        "Wait for it to end, or name another folder."
                    )
                else:
                    del first_seen[name]
            time.sleep(_BEAT_S / 4)

    def _others(self) -> dict[str, bytes]:
        others = {}
        for file in self._claims.files():
            if file.name != self._name and not is_litter(file.name):
                try:
                    others[file.name] = self._claims.read(file.name)
                except StorageError:
                    if self._claims.exists(file.name):
                        raise
        return others

    def _renew(self) -> None:
        with self._lock:
            if not self._claims.exists(self._name):
                raise RaybodyError(f"Another job took over {self._folder} while this one was idle.")
            self._write("holding")

    def _write(self, state: str) -> None:
        started = time.monotonic()
        self._claims.write(self._name, f"{state} {time.time_ns()}\n".encode())
        self._renewed_at = started


@contextmanager
def claimed(folder: Folder) -> Iterator[Claim]:
    """Waits for a killed job's claim to expire, and refuses if a live job has one."""
    claim, released = Claim(folder), threading.Event()

    def keep_alive() -> None:
        while not released.wait(_BEAT_S):
            with suppress(RaybodyError):  # `check` reports it
                claim._renew()

    heartbeat = threading.Thread(target=keep_alive, daemon=True)
    try:
        claim._acquire()
        heartbeat.start()
        yield claim
    finally:
        released.set()
        with claim._lock, suppress(StorageError):
            claim._claims.delete(claim._name)


def is_unused(folder: Folder) -> bool:
    return all(
        file.name.startswith(f"{CLAIMS}/") or is_litter(file.name) for file in folder.files()
    )


def _this_machine() -> str:
    """Equal for two processes only if they number processes alike, which containers do not."""
    namespace = Path("/proc/self/ns/pid").resolve().name
    identity = f"{socket.gethostname()} {psutil.boot_time():.0f} {namespace}"
    return uuid.uuid5(uuid.NAMESPACE_OID, identity).hex[:12]


def _ran_here_and_ended(name: str) -> bool:
    machine, _, pid = name.partition(".")[2].partition(".")
    return machine == _this_machine() and not psutil.pid_exists(int(pid))
