"""Locks that the kernel frees when their holder dies."""

from __future__ import annotations

import fcntl
import os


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


def machine_lock() -> Lock:
    """A folder that every user can open serves as the lock, even where no disk is writable."""
    processors = "/sys/devices/system/cpu"
    return Lock(processors if os.access(processors, os.R_OK) else "/proc", create=False)
