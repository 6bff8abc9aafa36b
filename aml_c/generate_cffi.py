"""Write perfcast_agent/aml_cffi.py, the declarations for cffi's out-of-line ABI mode.

Parsing them on the board instead would load a C parser at every start of the agent.
"""

import sys
from pathlib import Path

import cffi

from perfcast_agent import aml_binding

HEAD = """\
# Written by aml_c/generate_cffi.py from aml_binding.FUNCTIONS.
# mypy: ignore-errors
# ruff: noqa
# fmt: off
"""


def generate(path: Path) -> None:
    builder = cffi.FFI()
    for name, (result, *arguments) in aml_binding.FUNCTIONS.items():
        builder.cdef(f"{result} {name}({', '.join(arguments) or 'void'});")
    builder.set_source("perfcast_agent.aml_cffi", None)
    builder.emit_python_code(str(path))
    path.write_text(HEAD + path.read_text())


if __name__ == "__main__":
    generate(
        Path(sys.argv[1] if sys.argv[1:] else Path(aml_binding.__file__).with_name("aml_cffi.py"))
    )
