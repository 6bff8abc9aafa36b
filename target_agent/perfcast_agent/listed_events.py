"""The events that PMUs list in sysfs."""

from __future__ import annotations

import os

from perfcast_agent.cores import is_arm_pmu
from perfcast_agent.system import PMUS, System, ranges

_WORDS = ("config", "config1", "config2")


def listed_events(system: System, pmu: str) -> dict[str, list[int]]:
    kind = system.number(f"{PMUS}/{pmu}/type")
    layout = {os.path.basename(p): system.read(p) for p in system.find(f"{PMUS}/{pmu}/format/*")}
    events = {}
    for path in system.find(f"{PMUS}/{pmu}/events/*"):
        name = os.path.basename(path)
        words = _encode(system.read(path), layout)
        if words and kind is not None and "." not in name:  # NAME.unit and NAME.scale are notes
            events[name] = [kind, *(words if any(words[1:]) else words[:1])]
    return events


def other_events(system: System) -> dict[str, list[int]]:
    """The events of PMUs that belong to no core, yet can follow a process."""
    pmus = {path.split("/")[-3] for path in system.find(f"{PMUS}/*/events/*")}
    return {
        f"{pmu}/{name}/": code
        for pmu in sorted(pmus)
        if pmu != "cpu" and not is_arm_pmu(pmu)
        if not (system.read(f"{PMUS}/{pmu}/cpus") or system.read(f"{PMUS}/{pmu}/cpumask"))
        for name, code in listed_events(system, pmu).items()
    }


def _encode(terms: str, layout: dict[str, str]) -> list[int] | None:
    """Terms such as "event=0x3c,umask=1" as config words; None if they need more than we have."""
    words = [0] * len(_WORDS)
    try:
        for term in terms.split(","):
            name, _, text = term.partition("=")
            word, _, bits = layout.get(name, f"{name}:0-63").partition(":")
            value = int(text or "1", 0)
            for place, bit in enumerate(ranges(bits)):
                words[_WORDS.index(word)] |= (value >> place & 1) << bit
    except ValueError:
        return None
    return words
