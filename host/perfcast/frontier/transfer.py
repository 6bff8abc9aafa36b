"""Transfer a frontier from a source to a target."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from perfcast.errors import unknown
from perfcast.frontier import paper
from perfcast.frontier.dominance import optimal
from perfcast.frontier.measurements import Measurements
from perfcast.frontier.result import Frontier
from perfcast.frontier.space import Space

METHODS = ("paper", "paper-linear")
Measure = Callable[[dict[str, Any]], Sequence[Mapping[str, Any]]]


def transfer_frontier(
    table: pd.DataFrame,
    *,
    source: str,
    target: str,
    options: Sequence[str],
    minimize: Sequence[str] = (),
    maximize: Sequence[str] = (),
    space: pd.DataFrame | None = None,
    measure: Measure | None = None,
    budget: int = 10,
    method: str = "paper",
    seed: int = 0,
) -> Frontier:
    """Find the target's Pareto-optimal configurations."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    options, objectives = list(options), [*minimize, *maximize]
    table = table[table["machine"].isin([source, target])]
    known = Space(pd.concat([each[options] for each in (space, table) if each is not None]))
    on_source, on_target = (
        Measurements.of(table[table["machine"] == name], known, objectives)
        for name in (source, target)
    )
    untried = np.random.default_rng(seed).permutation(np.setdiff1d(on_source.rows, on_target.tried))
    for row in untried[:budget] if measure else ():
        (configuration,) = known.table.iloc[[row]].to_dict("records")
        runs = pd.DataFrame(measure(configuration) if measure else [], columns=objectives)
        on_target += Measurements.of(runs.assign(**configuration), known, objectives)
    predictors = paper.fit_predictors(known.features[on_source.rows], on_source.means)
    approximated = paper.approximate(predictors, known.features)
    linear = method == "paper-linear"
    transferrers = paper.fit_transferrers(approximated[on_target.rows], on_target.means, linear)
    values = paper.transfer(transferrers, approximated)
    answer = known.table.join(pd.DataFrame(values, columns=objectives))
    answer["optimal"] = optimal(values * np.where(np.isin(objectives, minimize), 1, -1))
    answer["measured"] = answer.index.isin(on_target.rows)
    return Frontier(answer, source, target, options, list(minimize), list(maximize), [])
