"""One random sample on one pair of machines, put to the paper's four questions."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from threadpoolctl import ThreadpoolController

from perfcast.frontier import paper, transfer_frontier
from perfcast.frontier.dominance import optimal, regret
from perfcast.study.design import Trial
from perfcast.study.measures import confusion, mape
from perfcast.study.subject import Subject

METHODS = ("paper", "paper-linear", "reuse", "auto")
# Each of these costs a fit. Without them, a trial's time would grow with the square of its sample.
MOST_LEFT_OUT = 256
MOST_CHOSEN = 10

Row = dict[str, Any]
_THREADS = ThreadpoolController()


def run_trial(subject: Subject, trial: Trial, methods: Sequence[str]) -> list[Row]:
    """Rows that hold a `mape` are errors of an objective; the others judge a frontier."""
    _THREADS.limit(limits=1)  # or sums would be rounded differently from one computer to the next
    about = {name: getattr(trial, name) for name in ("source", "target", "sample", "repeat")}
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return [about | row for row in _answers(subject, trial, methods)]


def _answers(subject: Subject, trial: Trial, methods: Sequence[str]) -> Iterator[Row]:
    source, target = subject.readings[trial.source], subject.readings[trial.target]
    features, sample = subject.space.features, trial.draw(len(subject.space))

    def errors(label: Row, truth: np.ndarray, predicted: np.ndarray) -> Iterator[Row]:
        for objective, error in zip(subject.objectives, mape(truth, predicted), strict=True):
            yield label | {"objective": objective, "mape": error}

    def verdict(label: Row, truth: np.ndarray, chosen: np.ndarray) -> Row:
        costs = subject.costs(truth)
        return label | confusion(optimal(costs), chosen) | {"regret": 100 * regret(costs, chosen)}

    def predicted(known: np.ndarray, rows: np.ndarray) -> np.ndarray:
        predictors = paper.fit_predictors(features[known], source.seen[known])
        return paper.approximate(predictors, features[rows])

    def transferred(known: np.ndarray, rows: np.ndarray, at: np.ndarray, line: bool) -> np.ndarray:
        transferrers = paper.fit_transferrers(source.seen[known], target.seen[known], line)
        return paper.transfer(transferrers, at[rows])

    everything = np.arange(len(subject.space))
    approximated = predicted(sample, everything)
    on_source = optimal(subject.costs(approximated))
    label: Row = {"budget": None, "method": "paper"}
    yield from errors(label | {"question": 1}, *_left_out(sample, source.truth, predicted))
    yield verdict(label | {"question": 3}, source.truth, on_source)

    for budget, method in ((budget, method) for budget in trial.budgets for method in methods):
        label, measured = {"budget": budget, "method": method, "question": 4}, sample[:budget]
        if method == "reuse":
            yield verdict(label, target.truth, on_source)
            continue
        if method == "auto":
            values, chosen, measured = _auto(subject, trial, sample, budget)
        else:
            transfer = partial(transferred, line=method == "paper-linear")
            left_out = _left_out(measured, target.truth, partial(transfer, at=source.seen))
            yield from errors(label | {"question": 2}, *left_out)
            values = transfer(measured, everything, approximated)
            chosen = optimal(subject.costs(values))
        unmeasured = np.setdiff1d(everything, measured)
        yield from errors(label, target.truth[unmeasured], values[unmeasured])
        yield verdict(label, target.truth, chosen)


def _left_out(
    sample: np.ndarray, truth: np.ndarray, predict: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """True values, and each as predicted from the rest of the sample."""
    rows = sample[:MOST_LEFT_OUT]
    return truth[rows], np.vstack([predict(sample[sample != row], row[None]) for row in rows])


def _auto(
    subject: Subject, trial: Trial, sample: np.ndarray, budget: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The default method's values, its frontier, and the configurations that it measured."""
    space, source, target = subject.space, trial.source, trial.target
    given = sample[: max(0, budget - MOST_CHOSEN)]

    def runs(machine: str, rows: np.ndarray) -> pd.DataFrame:
        values = subject.readings[machine].runs.loc[rows]
        return values.join(space.table).assign(machine=machine)

    def measure(configuration: dict[str, Any]) -> list[Row]:
        rows = space.locate(pd.DataFrame([configuration]))
        return subject.readings[target].runs.loc[rows].to_dict("records")

    table = transfer_frontier(
        pd.concat([runs(source, sample), runs(target, given)], ignore_index=True),
        source=source,
        target=target,
        minimize=subject.minimize,
        maximize=subject.maximize,
        space=space.table,
        measure=measure,
        budget=budget - len(given),
        seed=trial.seed + trial.repeat,
    ).table
    chosen, measured = table["optimal"].to_numpy(bool), np.flatnonzero(table["measured"])
    return table[subject.objectives].to_numpy(float), chosen, measured
