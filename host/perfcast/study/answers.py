"""The four questions, answered as small tables of means."""

from collections.abc import Iterator

import pandas as pd

from perfcast.report.parts import Table, counted
from perfcast.study.results import Results
from perfcast.study.subject import Subject

_KINDS = {"paper": "tree", "paper-linear": "line"}


def answers(results: Results) -> Iterator[Table]:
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


def _answer(title: str, table: pd.DataFrame) -> Table:
    sizes = table.index.to_frame().astype(str).to_numpy().tolist()
    cells = table.map(lambda value: "-" if pd.isna(value) else f"{value:.2f}").to_numpy().tolist()
    rows = [left + right for left, right in zip(sizes, cells, strict=True)]
    headers = [*table.index.names, *table.columns]
    return Table(title, headers, rows, numbers=range(len(headers)))


def scope(subject: Subject, results: Results) -> str:
    pairs = results.frontiers[["source", "target"]].drop_duplicates()
    machines = f"{len(pairs):,} pairs of machines" if len(pairs) > 1 else " to ".join(pairs.iloc[0])
    samples = counted(results.frontiers["repeat"].nunique(), "random sample")
    judged = ", judged on held-out repetitions" if subject.held_out else ""
    return f"{len(subject.space):,} configurations, {machines}, {samples} of each size{judged}."


def verdict(results: Results) -> str:
    """Regret at the least budget, where measuring on the target is cheapest."""
    rows = results.means().frontiers.query("question == 4")
    rows = rows[rows["budget"] == rows["budget"].min()]
    rows = rows[rows["sample"] == rows["sample"].max()].sort_values("regret", kind="stable")
    sample, budget = rows.iloc[0][["sample", "budget"]]
    regrets = ", ".join(f"{row.regret:.1f}% for {row.method}" for row in rows.itertuples())
    sizes = f"{sample} configurations measured on the source and {budget} on the target"
    return f"With {sizes}, regret is {regrets}."
