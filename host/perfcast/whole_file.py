"""A file that is written whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from perfcast.errors import InputError, PerfcastError


def refuse_to_replace(output: Path, inputs: Iterable[Path | None]) -> None:
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is also an input of this command: name another file with -o")


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A full disk or a Ctrl-C leaves what was there before, never half a file."""
    special = path.exists() and not path.is_file()  # a pipe or a device cannot be replaced
    final = path if special else path.resolve()
    draft = final if special else final.with_name(f".{final.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            yield file
        if not special:
            draft.replace(final)
    except OSError as error:
        raise PerfcastError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if not special and draft.exists():
            draft.unlink()
