"""libaml.so as a Python object, through cffi or, where a board lacks that, ctypes."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

# Result, then arguments. After a change, run aml_c/generate_cffi.py.
FUNCTIONS = {
    "aml_open": ("int", "void *", "char *", "unsigned"),
    "aml_start": ("int", "void *"),
    "aml_stop": ("int", "void *"),
    "aml_read": ("int", "void *", "void *"),
    "aml_reset": ("void", "void *"),
    "aml_close": ("void", "void *"),
    "aml_sizeof_counters": ("size_t",),
    "aml_region_begin": ("int", "char *"),
    "aml_region_end": ("int", "char *"),
    "aml_launcher_open": ("int", "void *", "char *"),
    "aml_launcher_send": ("int", "void *", "char *", "size_t"),
    "aml_launcher_receive": ("int", "void *", "void *", "size_t"),
    "aml_launcher_cancel": ("void", "void *"),
    "aml_launcher_close": ("void", "void *"),
    "aml_explain": ("char *", "int"),
}


class Binding(NamedTuple):
    name: str
    library: Any
    pointer_to: Callable[[Any], Any]  # a writable buffer
    bytes_of: Callable[[Any], Any]  # a `char *` result


def bind(path: str) -> Binding:
    try:
        return bind_with_cffi(path)
    except ImportError:
        return bind_with_ctypes(path)


def bind_with_cffi(path: str) -> Binding:
    from perfcast_agent.aml_cffi import ffi

    return Binding("cffi", ffi.dlopen(path), ffi.from_buffer, ffi.string)


def bind_with_ctypes(path: str) -> Binding:
    import ctypes

    types: dict[str, Any] = {
        "void": None,
        "int": ctypes.c_int,
        "unsigned": ctypes.c_uint,
        "size_t": ctypes.c_size_t,
        "char *": ctypes.c_char_p,
        "void *": ctypes.c_void_p,
    }
    library = ctypes.CDLL(path)
    for name, (result, *arguments) in FUNCTIONS.items():
        function = getattr(library, name)
        function.restype = types[result]
        function.argtypes = [types[each] for each in arguments]
    return Binding(
        "ctypes", library, lambda data: ctypes.byref(ctypes.c_char.from_buffer(data)), bytes
    )
