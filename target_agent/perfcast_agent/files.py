"""Uploaded files, kept by their hash, and the working folders made from them."""

from __future__ import annotations

import hashlib
import os
import shutil
from contextlib import suppress

_UNTOUCHED = 1_600_000_000  # a file's time until a program writes to it


def file_digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        for block in iter(lambda: file.read(65_536), b""):
            digest.update(block)
    return digest.hexdigest()


def program_digest(name: str, search_path: str | None) -> str | None:
    path = shutil.which(name, path=search_path)
    if path is None:
        return None
    return file_digest(path) if os.access(path, os.R_OK) else "unreadable"


def remove_tree(path: str) -> None:
    """Even with folders that a program made read-only, as Go does with its cache."""
    with suppress(PermissionError):  # another user's folder can still go, if it is empty
        os.chmod(path, 0o700)
    for entry in list(os.scandir(path)):
        if entry.is_dir(follow_symlinks=False):
            remove_tree(entry.path)
        else:
            os.remove(entry.path)
    os.rmdir(path)


class Files:
    def __init__(self, folder: str) -> None:
        self._uploads = os.path.join(folder, "files")
        # Of one length on every run, as the size of the environment shifts the stack.
        self.scratch = os.path.join(folder, "work", f"{os.getpid():07}")
        self._folders: dict[str, WorkingFolder] = {}
        self._current: WorkingFolder | None = None
        self._reserve = 0

    def open(self) -> None:
        """Clear away what dead agents left, and only then ask for space."""
        work = os.path.dirname(self.scratch)
        os.makedirs(work, exist_ok=True)
        for owner in filter(str.isdigit, os.listdir(work)):
            if int(owner) == os.getpid() or not os.path.exists(f"/proc/{int(owner)}"):
                with suppress(OSError):
                    remove_tree(os.path.join(work, owner))
        os.makedirs(self._uploads, exist_ok=True)
        os.makedirs(self.scratch, exist_ok=True)

    def missing(self, digests: list[str]) -> list[str]:
        return [each for each in digests if not os.path.exists(os.path.join(self._uploads, each))]

    def put(self, digest: str, last: bool, data: bytes) -> None:
        """Add to a file. It counts as uploaded only once its hash is right."""
        partial = os.path.join(self.scratch, digest)
        with open(partial, "ab") as file:
            file.write(data)
            if last:
                file.flush()
                os.fsync(file.fileno())
        if last and file_digest(partial) == digest:
            os.replace(partial, os.path.join(self._uploads, digest))
        elif last:
            os.remove(partial)

    def clean_folder(self, files: dict[str, tuple[str, bool]]) -> str:
        """A folder that holds these files and nothing else."""
        contents = repr(files)
        if contents not in self._folders:
            path = os.path.join(self.scratch, f"{len(self._folders):05}")
            self._folders[contents] = WorkingFolder(path, self._uploads, files)
        folder = self._folders[contents]
        if folder is not self._current:
            self._make_room(folder)
            self._current = folder
        return folder.restore()

    def close(self) -> None:
        with suppress(OSError):
            remove_tree(self.scratch)

    def _make_room(self, wanted: WorkingFolder) -> None:
        """Other folders are kept to save copying, while they take at most half of the free disk."""
        free = shutil.disk_usage(self.scratch).free
        self._reserve = self._reserve or free // 2
        if free - wanted.size < self._reserve:
            for folder in self._folders.values():
                if folder is not wanted:
                    folder.remove()


class WorkingFolder:
    """Copies, not links: a program may change its input, and compressors refuse linked files."""

    def __init__(self, path: str, uploads: str, files: dict[str, tuple[str, bool]]) -> None:
        self._path = path
        self._copies = {
            os.path.normpath(os.path.join(path, name)): (os.path.join(uploads, digest), executable)
            for name, (digest, executable) in files.items()
        }
        self._parents = {
            copy[:end] for copy in self._copies for end, char in enumerate(copy) if char == "/"
        }
        self._states: dict[str, tuple[int, ...]] = {}
        self.size = sum(os.path.getsize(original) for original, _ in self._copies.values())

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            remove_tree(self._path)

    def restore(self) -> str:
        """Undo what the last program did, copying only what it changed."""
        intact: set[str] = set()
        try:
            self._sweep(self._path, intact)
        except FileNotFoundError:
            os.makedirs(self._path, exist_ok=True)
        for copy in self._copies.keys() - intact:
            original, executable = self._copies[copy]
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            shutil.copyfile(original, copy)
            os.chmod(copy, 0o755 if executable else 0o644)
            os.utime(copy, (_UNTOUCHED, _UNTOUCHED))
            self._states[copy] = _state(os.stat(copy))
        return self._path

    def _sweep(self, folder: str, intact: set[str]) -> None:
        if os.stat(folder).st_mode & 0o700 != 0o700:
            os.chmod(folder, 0o755)
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                if entry.path in self._parents:
                    self._sweep(entry.path, intact)
                else:
                    remove_tree(entry.path)
            elif self._states.get(entry.path) == _state(entry.stat(follow_symlinks=False)):
                intact.add(entry.path)
            else:
                with suppress(FileNotFoundError):
                    os.remove(entry.path)


def _state(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns
