"""Where perfcast keeps its own files on this computer."""

import os
from pathlib import Path

import platformdirs

NATIVE = Path(__file__).parent / "_native"  # what the package's build compiled
AML_SOURCES = NATIVE / "aml_c"


def cache_folder(*parts: str) -> Path:
    """A folder for things that can be made again."""
    folder = Path(os.environ.get("PERFCAST_CACHE") or platformdirs.user_cache_dir("perfcast"))
    folder = folder.joinpath(*parts).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder
