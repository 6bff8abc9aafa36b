"""The paper's Figures 1 to 8, and the same for what the paper did not try."""

from collections.abc import Iterator
from html import escape

import numpy as np
import pandas as pd
import plotly.express as px
from plotly.graph_objects import Figure
from plotly.subplots import make_subplots

from perfcast.frontier import paper
from perfcast.study.fitted import Fit
from perfcast.study.results import Results
from perfcast.study.subject import Subject
from perfcast.study.trial import METHODS

# The paper's colours.
MEASURES = {"TPR": "green", "TNR": "red", "PPV": "blue", "NPV": "orange", "MCC": "darkviolet"}
COLOURS = (
    MEASURES | {"regret": "black"} | dict(zip(METHODS, px.colors.qualitative.D3, strict=False))
)
SAMPLE = "configurations measured on the source"
BUDGET = "configurations measured on the target"
MOST_POINTS = 500
MOST_BUDGETS = 4

Captioned = tuple[str, Figure]


def study_figures(subject: Subject, results: Results) -> Iterator[Captioned]:
    """Each is left out if its method was not studied."""
    errors, frontiers = results.errors, results.frontiers
    errors = errors.assign(pair=errors["source"] + " → " + errors["target"])
    yield "Figure 1. The objectives on each machine", _distributions(subject)
    yield (
        "Figure 2. Leave-one-out error of the predictors",
        _lines(errors.query("question == 1"), "sample", "mape", "source", "objective"),
    )
    for number, method, kind in (3, "paper-linear", "linear"), (4, "paper", "tree"):
        if len(rows := errors[(errors["question"] == 2) & (errors["method"] == method)]):
            yield (
                f"Figure {number}. Leave-one-out error of the {kind} transferrers",
                _lines(rows, "budget", "mape", "pair", "objective"),
            )

    approximated = _measures(frontiers.query("question == 3"))
    transferred = _measures(_few_budgets(frontiers.query("question == 4")))
    by_method = dict(list(transferred.groupby("method")))
    if "paper" in by_method:
        keys = ["source", "target", "sample", "repeat", "measure"]
        both = by_method["paper"].merge(approximated[[*keys, "value"]], on=keys)
        by_method["loss"] = both.assign(value=both["value_y"] - both["value_x"])
    for caption, shown in (
        ("Figure 5. The frontier approximated on the source", approximated),
        ("Figure 6. The frontier transferred by lines", by_method.get("paper-linear")),
        ("Figure 7. The frontier transferred by trees", by_method.get("paper")),
        ("Figure 8. Approximated minus transferred by trees", by_method.get("loss")),
        ("The source's frontier reused on the target", by_method.get("reuse")),
        ("The frontier transferred by auto", by_method.get("auto")),
    ):
        if shown is not None:
            yield caption, _lines(shown, "sample", "value", "measure", "panel")

    headline = transferred[transferred["measure"].isin(["MCC", "regret"])]
    headline = headline.assign(panel=headline["measure"].replace("regret", "regret (%)"))
    yield "The methods side by side", _lines(headline, "sample", "value", "method", "panel")
    if len(unmeasured := errors.query("question == 4").dropna(subset="mape")):
        yield (
            "Error on the configurations that the target did not measure",
            _lines(_few_budgets(unmeasured), "sample", "mape", "method", "objective"),
        )


def transferrer_figure(fit: Fit) -> Figure:
    objectives = fit.subject.objectives
    figure = make_subplots(cols=len(objectives), subplot_titles=list(map(escape, objectives)))
    everything = fit.values(slice(None))
    grid = np.linspace(everything[0].min(axis=0), everything[0].max(axis=0), MOST_POINTS)
    some = slice(None, None, len(everything[0]) // (4 * MOST_POINTS) + 1)
    for name, (x, y), mode, colour in (
        ("other configurations", fit.values(some), "markers", "lightgrey"),
        ("measured", fit.values(fit.sample[: fit.budget]), "markers", "black"),
        ("tree", (grid, paper.transfer(fit.transferrers(False), grid)), "lines", COLOURS["paper"]),
        ("line", (grid, paper.transfer(fit.transferrers(True), grid)), "lines", "darkorange"),
    ):
        style = {"name": name, "legendgroup": name, "mode": mode, "marker_color": colour}
        for at in range(len(objectives)):
            figure.add_scatter(
                x=x[:, at], y=y[:, at], row=1, col=at + 1, showlegend=not at, **style
            )
    figure.update_xaxes(title=escape(fit.trial.source))
    figure.update_yaxes(title=escape(fit.trial.target), col=1)
    return _styled(figure, rows=1)


def _distributions(subject: Subject) -> Figure:
    shares = np.linspace(0, 1, min(len(subject.space), MOST_POINTS))
    rows = pd.concat(
        pd.DataFrame(np.quantile(each.truth, shares, axis=0), 100 * shares)
        .set_axis(range(len(subject.objectives)), axis=1)
        .melt(var_name="objective", ignore_index=False)
        .assign(machine=name)
        for name, each in subject.readings.items()
    ).reset_index(names="share")
    rows["objective"] = np.array(subject.objectives)[rows["objective"].astype(int)]
    return _lines(rows, "share", "value", "machine", "objective").update_traces(mode="lines")


def _measures(frontiers: pd.DataFrame) -> pd.DataFrame:
    """A row per measure, with the panel that it is drawn in."""
    named = frontiers.rename(columns={name.lower(): name for name in MEASURES})
    keys = named.columns.intersection(
        ["method", "source", "target", "sample", "repeat", "on target"]
    )
    rows = named.melt(keys, [*MEASURES, "regret"], "measure")
    return rows.assign(panel=np.where(rows["measure"] == "regret", "regret (%)", "classification"))


def _few_budgets(rows: pd.DataFrame) -> pd.DataFrame:
    """Where budgets differ from samples, a few of them, which get a dash pattern each."""
    if rows["budget"].eq(rows["sample"]).all():
        return rows
    budgets = np.unique(rows["budget"].astype(int))
    kept = np.quantile(budgets, np.linspace(0, 1, MOST_BUDGETS), method="nearest")
    rows = rows[rows["budget"].isin(kept)]
    return rows.assign(**{"on target": rows["budget"].astype(int)})


def _lines(rows: pd.DataFrame, x: str, y: str, colour: str, panel: str) -> Figure:
    """The mean of `y` against `x`."""
    dash = ["on target"] if "on target" in rows else []
    means = rows.groupby([panel, colour, *dash, x], sort=False, as_index=False)[y].mean()
    for names in colour, panel:  # plotly would take a name for markup
        means[names] = means[names].map(escape)
    figure = px.line(
        means.sort_values(x, kind="stable"),
        x=x,
        y=y,
        color=colour,
        line_dash=dash[0] if dash else None,
        color_discrete_map=COLOURS if colour in ("measure", "method") else None,
        color_discrete_sequence=px.colors.qualitative.Dark24,
        category_orders={panel: list(means[panel].unique())},
        facet_col=panel,
        facet_col_wrap=2,
        facet_col_spacing=0.08,
        markers=True,
        render_mode="svg",
        labels={
            "sample": SAMPLE,
            "budget": BUDGET,
            "share": "% of configurations, from the least",
            "mape": "MAPE (%)",
        },
    )
    figure.update_yaxes(matches=None, showticklabels=True, rangemode="tozero")
    figure.for_each_annotation(lambda title: title.update(text=title.text.partition("=")[2]))
    return _styled(figure, rows=(means[panel].nunique() + 1) // 2)


def _styled(figure: Figure, rows: int) -> Figure:
    margin = {"l": 60, "r": 10, "t": 30, "b": 50}
    return figure.update_layout(template="plotly_white", height=80 + 280 * rows, margin=margin)
