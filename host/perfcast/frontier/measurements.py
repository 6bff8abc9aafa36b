"""What one machine's runs say about each configuration."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcast.columns import successful
from perfcast.frontier.space import Space


@dataclass(frozen=True)
class Measurements:
    runs: pd.DataFrame  # the usable ones: a column per objective, indexed by configuration
    tried: np.ndarray  # the configurations that ran, well or not

    @classmethod
    def of(cls, table: pd.DataFrame, space: Space, objectives: list[str]) -> "Measurements":
        table = table.set_axis(space.locate(table))
        runs = successful(table)[objectives].astype(float)
        return cls(runs[np.isfinite(runs).all(axis=1)], np.unique(table.index))

    def __add__(self, other: "Measurements") -> "Measurements":
        runs = pd.concat([self.runs, other.runs])
        return Measurements(runs, np.union1d(self.tried, other.tried))

    @property
    def rows(self) -> np.ndarray:
        """The configurations that have values, in ascending order."""
        return np.unique(self.runs.index)

    @property
    def failed(self) -> np.ndarray:
        return np.setdiff1d(self.tried, self.rows)

    @property
    def means(self) -> np.ndarray:
        """A row for each of `rows`. Equal repetitions give exactly their value, so ties hold."""
        grouped = self.runs.groupby(level=0)
        return grouped.mean().where(grouped.min() < grouped.max(), grouped.min()).to_numpy()
