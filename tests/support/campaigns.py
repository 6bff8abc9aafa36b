"""Small campaigns, and what became of them."""

import json
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace


def write_campaign(folder, command, top="", more="", name="campaign.toml"):
    text = (
        f'events = []\n{top}\n[[workload]]\nname = "work"\ncommand = {json.dumps(command)}\n{more}'
    )
    (folder / name).write_text(text)
    return name


def stored_runs(folder):
    """Every row of the store in order, superseded or not. Quicker than `perfcast export`."""
    if not (folder / "perfcast.db").exists():
        return []
    with closing(sqlite3.connect(folder / "perfcast.db", timeout=60)) as store:
        rows = store.execute("SELECT key, machine, status, options, metrics, about FROM runs")
        return [
            SimpleNamespace(key=key, machine=machine, status=status, **_merged(tables))
            for key, machine, status, *tables in rows
        ]


def _merged(tables):
    return {name: value for table in tables for name, value in json.loads(table).items()}


def lines_of(path):
    return path.read_text().splitlines() if path.exists() else []


def processes_naming(text):
    """The ids of the processes with this text in their command line."""
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if os.fsencode(text) in Path(f"/proc/{name}/cmdline").read_bytes():
                found.append(int(name))
    return found


def agents_of(folder):
    """The agents of machines that were deployed with this --directory."""
    return processes_naming(f"perfcast_agent\0{folder}/")
