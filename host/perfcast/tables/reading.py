"""Any file of measurements, as the table."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from perfcast.columns import BOOKKEEPING, IDENTITY
from perfcast.errors import InputError


def read_table(
    path: Path, machine: str | None = None, columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """`machine` names rows that name none. `columns` maps our names to the file's."""
    try:
        text = dict.fromkeys((*IDENTITY, *BOOKKEEPING), str)
        table = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=text)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    table = table.rename(columns={theirs: ours for ours, theirs in (columns or {}).items()})
    return table.assign(machine=machine) if machine and "machine" not in table else table
