"""The four questions, answered as small tables of means."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from perfcast.study.results import Results

_KINDS = {"paper": "tree", "paper-linear": "line"}


@dataclass(frozen=True)
class Answer:
    title: str
    headers: list[str]
    rows: list[list[str]]


def answers(results: Results) -> Iterator[Answer]:
    means = results.means()
    errors, frontiers = means.errors, means.frontiers
    yield _answer(
        "1. Predictors on the source: leave-one-out MAPE (%)",
        _spread(errors.query("question == 1"), ["sample"], "objective", "mape"),
    )
    if len(transferrers := errors.query("question == 2")):
        models = transferrers["objective"] + " " + transferrers["method"].map(_KINDS)
        yield _answer(
            "2. Transferrers: leave-one-out MAPE (%)",
            _spread(transferrers.assign(model=models), ["budget"], "model", "mape"),
        )
    approximated = frontiers.query("question == 3").set_index("sample").sort_index()
    measures = approximated[["tpr", "tnr", "ppv", "npv", "mcc"]].rename(columns=str.upper)
    yield _answer(
        "3. The frontier approximated on the source",
        measures.assign(**{"regret (%)": approximated["regret"]}),
    )
    for measure, name in ("mcc", "MCC"), ("regret", "regret (%)"):
        yield _answer(
            f"4. The frontier transferred to the target: {name}",
            _spread(frontiers.query("question == 4"), ["sample", "budget"], "method", measure),
        )


def _spread(rows: pd.DataFrame, sizes: list[str], columns: str, values: str) -> pd.DataFrame:
    table = rows.groupby([*sizes, columns])[values].mean().unstack(columns)
    return table[list(rows[columns].unique())]


def _answer(title: str, table: pd.DataFrame) -> Answer:
    sizes = table.index.to_frame().astype(str).to_numpy().tolist()
    cells = table.map(lambda value: "-" if pd.isna(value) else f"{value:.2f}").to_numpy().tolist()
    rows = [left + right for left, right in zip(sizes, cells, strict=True)]
    return Answer(title, [*table.index.names, *table.columns], rows)


def scope(results: Results, configurations: int) -> str:
    trials = results.frontiers
    pairs = trials[["source", "target"]].drop_duplicates()
    source, target = pairs.iloc[0]
    machines = f"{len(pairs):,} pairs of machines" if len(pairs) > 1 else f"{source} → {target}"
    repeats = trials["repeat"].nunique()
    samples = f"means of {repeats:,} random samples" if repeats > 1 else "one random sample"
    return f"{configurations:,} configurations, {machines}, {samples} of each size."
