"""One column for each event, however it is spelt."""

import re

from perfcast.events import catalogue, simulated
from perfcast_agent.generic_events import HARDWARE_EVENTS, SOFTWARE_EVENTS

_ALIASES = {
    "cpu-cycles": "cycles",
    "inst_retired": "instructions",
    "branch-instructions": "branches",
    "idle-cycles-frontend": "stalled-cycles-frontend",
    "idle-cycles-backend": "stalled-cycles-backend",
    "faults": "page-faults",
    "cs": "context-switches",
    "migrations": "cpu-migrations",
}
_RAW = re.compile(r"(?:r?0x|r(?=[a-f]*\d|..$))([0-9a-f]{1,16})", re.IGNORECASE)  # not "read"


def _folded(name: str) -> str:
    return name.lower().replace("_", "-")


_NAMES = (*catalogue.EVERY, *simulated.FORMULAS, *HARDWARE_EVENTS, *SOFTWARE_EVENTS)
_COLUMN_OF = {_folded(name): _ALIASES.get(name, name) for name in (*_NAMES, *_ALIASES)}
COLUMNS = frozenset(_COLUMN_OF.values())


def raw_code(name: str) -> int | None:
    match = _RAW.fullmatch(name)
    return int(match[1], 16) if match else None


def canonical(name: str) -> str:
    """The column of an event. An unknown name comes back unchanged."""
    code = raw_code(name)
    return _COLUMN_OF.get(_folded(name), name) if code is None else f"r{code:02x}"


def is_event(name: str) -> bool:
    """Whether some machine could count it."""
    return (
        canonical(name) in COLUMNS
        or raw_code(name) is not None
        or re.fullmatch(r"\w+/[\w-]+/", name) is not None
    )
