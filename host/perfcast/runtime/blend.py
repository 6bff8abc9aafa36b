"""The default method: move from the scale factor towards the panel, as far as that has paid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd

from perfcast.runtime.folds import Folds, LeftOut
from perfcast.runtime.linear import Linear
from perfcast.runtime.panel import Panel
from perfcast.runtime.scale import Scale
from perfcast.runtime.settings import Settings


@dataclass(frozen=True, eq=False)
class Blend:
    panel: Panel
    trust: float  # 0 gives the scale factor, 1 the panel's median
    method: Literal["auto"] = "auto"

    @property
    def scale(self) -> Scale:
        return self.panel.scale

    @property
    def by_size(self) -> Linear:
        return self.panel.by_size

    @property
    def dropped(self) -> dict[str, str]:
        return self.panel.dropped

    @property
    def inputs(self) -> list[str]:
        return self.panel.rates.events

    @property
    def chosen(self) -> list[str]:
        return self.panel.subsets.events_of(0)

    def estimate(self, x: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Predictions, and how much the panel disagrees about each."""
        opinions = self.panel.opinions(x)
        predictions = self.scale.predict(x) * np.exp(self.trust * np.median(opinions, axis=1))
        return self.within_reason(x, predictions), opinions.std(axis=1)

    def within_reason(self, x: pd.DataFrame, predictions: np.ndarray) -> np.ndarray:
        return self.scale.bound(x, predictions)


def blender(
    folds: Folds, settings: Settings, step: Callable[[], None]
) -> Callable[[LeftOut], Blend]:
    """Fits a blend without some folds. Its trust comes from holding out each other fold in turn."""

    @cache  # the panel without folds a and b serves the blends without a and without b
    def panel_without(left_out: LeftOut) -> Panel:
        step()
        return Panel.fit(folds.without(left_out), settings)

    def blend_without(left_out: LeftOut) -> Blend:
        advice, truth = [], []
        for fold in sorted(set(range(folds.count)) - left_out):
            panel, unseen = panel_without(left_out | {fold}), folds.only(fold)
            advice.append(np.median(panel.opinions(unseen.x), axis=1))
            truth.append(np.log(unseen.y / panel.scale.predict(unseen.x)))
        return Blend(panel_without(left_out), _trust(np.concatenate(advice), np.concatenate(truth)))

    return blend_without


def count_panels(folds: Folds) -> int:
    return 1 + folds.count * (folds.count + 1) // 2


def _trust(advice: np.ndarray, truth: np.ndarray) -> float:
    choices = np.linspace(0, 1, 21)
    return float(choices[np.abs(truth - choices[:, None] * advice).mean(axis=1).argmin()])
