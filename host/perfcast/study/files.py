"""What a study leaves in its folder."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from perfcast.study.answers import answers, scope
from perfcast.study.figures import study_figures, transferrer_figure
from perfcast.study.fitted import Fit, models_text
from perfcast.study.results import Results
from perfcast.study.subject import Subject
from perfcast.tables.writing import write_table
from perfcast.whole_file import whole_file


def write_files(folder: Path, subject: Subject, results: Results, fits: Sequence[Fit]) -> None:
    for name, table in ("errors", results.errors), ("frontiers", results.frontiers):
        with whole_file(folder / f"{name}.csv") as file:
            write_table(table, file, "csv")
    with whole_file(folder / "models.txt") as file:
        file.write(models_text(fits).encode())
    with whole_file(folder / "figures.html") as file:
        file.write(_page(subject, results, fits[0]).encode())


def _page(subject: Subject, results: Results, fit: Fit) -> str:
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    return templates.get_template("page.html").render(
        subject=subject,
        scope=scope(results, len(subject.space)),
        answers=answers(results),
        figures=study_figures(subject, results),
        fit=fit,
        transferrers=transferrer_figure(fit),
        plotly=get_plotlyjs(),
    )
