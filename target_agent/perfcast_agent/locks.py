"""Locks that the kernel frees when their holder dies."""

from __future__ import annotations

import fcntl
import os
import time

from perfcast_agent.system import CPU

_TURN_SECONDS = 1.0


def machine_lock_path() -> str:
    return CPU if os.access(CPU, os.R_OK) else "/proc"


class Lock:
    def __init__(self, path: str, create: bool = True) -> None:
        self._descriptor = os.open(path, os.O_RDONLY | (os.O_CREAT if create else 0), 0o600)

    def try_acquire(self) -> bool:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def release(self) -> None:
        fcntl.flock(self._descriptor, fcntl.LOCK_UN)


class MachineLock:
    """Folders that every user can open serve as locks, even where no disk is writable.

    A campaign takes the lock again as soon as it lets go, so others would wait for its end. Hence
    a turnstile: who waits stands in it, and the holder must pass it again when its turn is over.
    """

    def __init__(self, path: str | None = None, turnstile: str = "/proc/sys") -> None:
        self._lock = Lock(path or machine_lock_path(), create=False)
        self._turnstile = Lock(turnstile if os.access(turnstile, os.R_OK) else "/", create=False)
        self._turn_ends = 0.0

    def try_acquire(self) -> bool:
        if time.monotonic() < self._turn_ends:
            return self._lock.try_acquire()
        if not (self._turnstile.try_acquire() and self._lock.try_acquire()):
            return False
        self._turnstile.release()
        self._turn_ends = time.monotonic() + _TURN_SECONDS
        return True

    def release(self) -> None:
        self._lock.release()
