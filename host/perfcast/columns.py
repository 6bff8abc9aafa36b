"""What the columns of the table mean."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

IDENTITY = ("machine", "workload", "group")

# Text about a run. None of it is ever a feature or an objective.
BOOKKEEPING = (
    "run_status",  # ok, failed or timeout
    "run_options",  # JSON object: the options of this row, with their typed values
    "run_key",  # unique to the run
    "run_scope",  # what the counters covered: user, or user+kernel
    "run_counters",  # where hardware events came from: pmu, simulated, or software for none
    "run_scaled",  # events that another tool scaled up from part of the run, comma-separated
    "run_hash",  # of the command, its files and its environment
    "run_command",  # as a line to paste
    "run_build",  # the compiler and flags, where perfcast built the program
    "run_output_hash",  # of standard output, where machines must agree on it
    "run_conditions",  # JSON object: frequency, temperature and throttling, where exposed
    "run_facts",  # names the machine's facts in the store
    "run_detail",  # why the run failed
)

TIMES = ("seconds", "user_seconds", "system_seconds")
MEMORY = "max_rss_bytes"


def option_columns(table: pd.DataFrame) -> list[str]:
    """The columns that the table itself declares to be options."""
    if "run_options" not in table:
        return []
    declared = (json.loads(text) for text in table["run_options"].dropna().unique() if text)
    return list(dict.fromkeys(name for options in declared for name in options if name in table))


def metric_columns(table: pd.DataFrame) -> list[str]:
    reserved = {*IDENTITY, *BOOKKEEPING, *option_columns(table)}
    return [name for name in table.select_dtypes("number") if name not in reserved]


def successful(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that may enter a model."""
    if "run_status" not in table:
        return table
    return table[~table["run_status"].isin(["failed", "timeout"])]
