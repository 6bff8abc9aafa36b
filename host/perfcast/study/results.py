"""Run the trials, and gather their rows as two tidy tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from joblib import Parallel, delayed

from perfcast.study.design import Trial
from perfcast.study.subject import Subject
from perfcast.study.trial import run_trial

SETTING = ["question", "method", "sample", "budget"]
KEYS = [*SETTING, "source", "target", "repeat"]


@dataclass(frozen=True)
class Results:
    errors: pd.DataFrame  # KEYS, objective and mape
    frontiers: pd.DataFrame  # KEYS, the measures of Table 4, and regret

    def means(self) -> "Results":
        """Over pairs and repeats, leaving out those where a measure is missing."""
        return Results(
            _means(self.errors, [*SETTING, "objective"]), _means(self.frontiers, SETTING)
        )


def run_study(
    subject: Subject,
    trials: Sequence[Trial],
    methods: Sequence[str],
    progress: Callable[[int], None] = lambda done: None,
) -> Results:
    tasks = (
        delayed(run_trial)(subject.on(trial.source, trial.target), trial, methods)
        for trial in trials
    )
    errors: list[dict] = []
    frontiers: list[dict] = []
    for done, rows in enumerate(Parallel(return_as="generator")(tasks), 1):
        for row in rows:
            (errors if "mape" in row else frontiers).append(row)
        progress(done)
    return Results(_tidy(errors), _tidy(frontiers))


def _tidy(rows: list[dict]) -> pd.DataFrame:
    table = pd.DataFrame(rows).astype({"budget": "Int64"})
    table = table[[*KEYS, *table.columns.drop(KEYS)]]
    return table.sort_values("question", kind="stable", ignore_index=True)


def _means(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    grouped = table.drop(columns=["source", "target", "repeat"])
    return grouped.groupby(keys, dropna=False, sort=False, as_index=False).mean()
