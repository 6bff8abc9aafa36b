"""Make a machine ready to measure on, and undo that."""

import shlex
from dataclasses import replace

from perfcast.errors import MachineError, Notice
from perfcast.events.access import check_core_types
from perfcast.machines import probe
from perfcast.machines.compilers import given_compiler
from perfcast.machines.connect import Connection
from perfcast.machines.machine import LOCAL, Machine


def deploy(connection: Connection, parent: str | None, python: str | None) -> Machine:
    """Look at the machine, install the agent and run its self-test. Returns what to remember."""
    shell = connection.shell()
    is_local = connection.machine.address == LOCAL
    folder = None if is_local and not parent else probe.find_folder(shell, parent)
    if folder:
        connection.machine = replace(connection.machine, directory=folder)
    if not is_local:
        python, reason = probe.find_python(shell, python)
        platform = probe.find_platform(shell, python)
        connection.machine = replace(connection.machine, python=python, platform=platform)
        if not python:
            problem = f"no Python there can run the agent ({reason})"
            connection.watcher.notify(Notice(problem, "runs will go through the slower kit"))
    if connection.machine.compiler:
        given_compiler(connection.machine, connection.shell)
    machine = connection.describe()
    check_core_types(machine)
    return replace(machine, directory=folder)


def wipe(connection: Connection, only_journal: str | None) -> None:
    """Delete perfcast's folder on the machine or, where others use it, one journal in it."""
    shell, folder = connection.shell(), connection.machine.directory
    assert folder
    journal = shlex.quote(f"{folder}/journals/{only_journal}")
    status, output = shell.run(
        f"rm -f {journal} {journal}.*" if only_journal else f"rm -rf {shlex.quote(folder)}"
    )
    if status:
        raise MachineError(f"cannot delete {folder}: {output.strip()}")
