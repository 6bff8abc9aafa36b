"""Runs and machines, kept in one SQLite file."""

from perfcast.store.store import Store
from perfcast.store.table import table_of

__all__ = ["Store", "table_of"]
