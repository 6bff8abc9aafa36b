"""The machine that ran a kit, from what the kit noted of it."""

import errno
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from perfcast.doctor.snapshot import Snapshot
from perfcast.kit.records import parse_code
from perfcast.machines.machine import Machine
from perfcast.machines.survey import UNREACHABLE
from perfcast_agent import facts
from perfcast_agent.generic_events import SOFTWARE
from perfcast_agent.system import ranges

_FILE_NAME = re.compile(r"^==> (/.*) <==$", re.MULTILINE)


def recorded_machine(name: str, head: Mapping[str, list[str]]) -> Machine:
    """Its facts are found as the agent finds them, so the same counts are trusted."""
    _, *parts = _FILE_NAME.split("\n".join(head.get("system", ())))
    files = {path: text.strip() for path, text in zip(parts[::2], parts[1::2], strict=True)}
    system = Snapshot(files, head["machine"][0].split()[-1])
    cpus = ranges(head["cpus"][0])
    found = facts.collect(_Replay(head["trial"], int(head["capacity"][0])), cpus, system)
    return Machine(name, UNREACHABLE, tuple(cpus), facts=found)


class _Replay:
    """Answers a trial of any events from what each did alone, and from how many fit."""

    def __init__(self, trials: Sequence[str], capacity: int) -> None:
        results = {name: json.loads(text) for name, text in (t.split(" ", 1) for t in trials)}
        self._in_kernel = results.pop("kernel")
        self._alone = {parse_code(code): result for code, result in results.items()}
        self._room = capacity + 1  # cycles were beside them

    def run(
        self, _argv: object, events: Sequence[Sequence[int]], kernel: bool, **_how: object
    ) -> dict[str, Any]:
        if kernel:
            return self._in_kernel
        untried = {"counts": [None], "count_errnos": [errno.ENOENT]}
        alone = [self._alone.get(tuple(each), untried) for each in events]
        fits = sum(each[0] != SOFTWARE for each in events) <= self._room
        return {
            "counts": [each["counts"][0] if fits else None for each in alone],
            "count_errnos": [each["count_errnos"][0] for each in alone],
        }
