"""The answer of `transfer_frontier`."""

from dataclasses import dataclass

import pandas as pd

from perfcast.errors import Notice


@dataclass(frozen=True)
class Frontier:
    table: pd.DataFrame  # a row per configuration
    source: str
    target: str
    options: list[str]
    minimize: list[str]
    maximize: list[str]
    notices: list[Notice]
