"""The method of Valov, Guo and Czarnecki (ICPE 2020), on arrays.

`features` has a row per configuration (`Space.features`), and values a column per objective.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

Regressor: TypeAlias = DecisionTreeRegressor | LinearRegression


def fit_predictors(features: np.ndarray, values: np.ndarray) -> list[DecisionTreeRegressor]:
    """An unpruned tree per objective, from options to the source's value."""
    return [DecisionTreeRegressor(random_state=0).fit(features, column) for column in values.T]


def approximate(predictors: Sequence[Regressor], features: np.ndarray) -> np.ndarray:
    """The source's values of every configuration."""
    return np.column_stack([predictor.predict(features) for predictor in predictors])


def fit_transferrers(
    on_source: np.ndarray, on_target: np.ndarray, linear: bool = False
) -> list[Regressor]:
    """An unpruned tree or a line per objective, from the source's value to the target's."""
    return [
        (LinearRegression() if linear else DecisionTreeRegressor(random_state=0)).fit(x[:, None], y)
        for x, y in zip(on_source.T, on_target.T, strict=True)
    ]


def transfer(transferrers: Sequence[Regressor], on_source: np.ndarray) -> np.ndarray:
    """The target's values. As published, they replace even those measured on the target."""
    pairs = zip(transferrers, on_source.T, strict=True)
    return np.column_stack([transferrer.predict(x[:, None]) for transferrer, x in pairs])
