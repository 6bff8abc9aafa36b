"""All the checks of one machine."""

from perfcast.doctor import counting, quietness
from perfcast.doctor.finding import Finding
from perfcast.doctor.snapshot import read_system
from perfcast.doctor.tuning import RECORD
from perfcast.machines.machine import Machine
from perfcast.machines.shell import Shell


def examine(machine: Machine, shell: Shell, root: str = "/") -> list[Finding]:
    """`machine` has fresh facts. Nothing is written."""
    system = read_system(shell, (*counting.FILES, *quietness.FILES, RECORD), root)
    findings = [*counting.check(machine, system), *quietness.check(machine, system)]
    if system.read(RECORD):
        findings.append(Finding("tuning", "in force until a reboot or `doctor --undo`"))
    return findings
