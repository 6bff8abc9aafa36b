"""Why a machine cannot count, and what would let it."""

import shlex

from perfcast.errors import InputError, Notice
from perfcast.events.pmu import Pmu
from perfcast.machines.machine import Machine

USER_LEVEL, _KERNEL_LEVEL = 2, 1  # the highest perf_event_paranoid that allows each


def refusal(machine: Machine, kernel: bool = False) -> Notice | None:
    """Why no event at all can be opened."""
    counters = machine.facts.get("counters", {})
    reason, paranoid = counters.get("refusal"), counters.get("paranoid")
    if not reason and (counters.get("kernel", True) or not kernel):
        return None
    if reason and reason not in ("EACCES", "EPERM"):
        return Notice(
            f"the kernel of {machine.name} cannot count events ({reason})",
            "use one built with CONFIG_PERF_EVENTS, or deploy with --counters cachegrind",
        )
    level = _KERNEL_LEVEL if kernel else USER_LEVEL
    denied = f"no permission to count {'in the kernel' if kernel else 'events'} on {machine.name}"
    if paranoid is not None and paranoid > level:
        return Notice(
            f"{denied}: perf_event_paranoid is {paranoid}",
            f"run `sudo sysctl kernel.perf_event_paranoid={level}` there",
        )
    return Notice(
        f"{denied}: a container or a security policy forbids perf_event_open",
        "start the container with --cap-add PERFMON, or deploy with --counters cachegrind",
    )


def no_pmu(machine: Machine) -> Notice:
    if pmu := machine.facts.get("counters", {}).get("pmu"):
        return Notice(
            f"the PMU of {machine.name} ({pmu}) counts nothing, so hardware events are missing",
            "stop any profiler that holds it, or deploy with --counters cachegrind",
        )
    twin = shlex.join([f"{machine.name}-sim", machine.address])
    return Notice(
        f"{machine.name} has no PMU, so hardware events are missing",
        f"simulate them on a second machine: `perfcast deploy {twin} --counters cachegrind`",
    )


def no_valgrind(machine: Machine) -> Notice | None:
    if machine.counters != "cachegrind" or machine.facts.get("counters", {}).get("valgrind"):
        return None
    return Notice(
        f"{machine.name} simulates its counters with cachegrind, which is not installed there",
        "install the package valgrind",
    )


def partial_pmu(machine: Machine) -> Notice | None:
    pmu = Pmu(machine.facts)
    if pmu.is_genuine:
        return None
    return Notice(
        f"the PMU of {machine.name} is emulated or filtered: most events read 0 on a test loop",
        f"they will be missing; `perfcast events {machine.name}` lists those that count",
    )


def mixed_cores(machine: Machine) -> Notice | None:
    cpus = set(machine.cpus)
    parts = [sorted(cpus.intersection(kind)) for kind in machine.facts.get("core_types", ())]
    listed = [",".join(map(str, part)) for part in parts if part]
    if len(listed) < 2:
        return None
    return Notice(
        f"the CPUs of {machine.name} span kinds of core, whose times and counts do not mix",
        f"deploy a machine for each, with --cpus {' and --cpus '.join(listed)}",
    )


def check_core_types(machine: Machine) -> None:
    if mixed := mixed_cores(machine):
        raise InputError(f"{mixed.problem}: {mixed.remedy}")


def self_test_notices(machine: Machine) -> list[Notice]:
    """What the machine's facts say is wrong with its counters."""
    check_core_types(machine)
    if machine.counters == "cachegrind":
        found = [no_valgrind(machine), refusal(machine)]
    else:
        found = [refusal(machine) or (partial_pmu if Pmu(machine.facts) else no_pmu)(machine)]
    return [notice for notice in found if notice]
