"""The trees and lines of a trial, for reading."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.tree import export_text

from perfcast.frontier import paper
from perfcast.study.design import Trial
from perfcast.study.subject import Subject

TYPICAL_BUDGET = 10
MOST_LEAVES = 256  # nobody reads a larger tree
MOST_FITS = 300
MOST_DEPTH = 40


@dataclass(frozen=True)
class Fit:
    """The paper's models of each objective, as the trial with this budget fitted them."""

    subject: Subject
    trial: Trial
    budget: int

    @property
    def title(self) -> str:
        trial = self.trial
        return f"{trial.sample} configurations on {trial.source}, {self.budget} on {trial.target}"

    @property
    def sample(self) -> np.ndarray:
        return self.trial.draw(len(self.subject.space))

    def values(self, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """On the source, and on the target."""
        readings = self.subject.readings
        return readings[self.trial.source].seen[rows], readings[self.trial.target].seen[rows]

    def transferrers(self, linear: bool) -> list[paper.Regressor]:
        return paper.fit_transferrers(*self.values(self.sample[: self.budget]), linear)

    def lines(self) -> list[str]:
        return [
            f"{objective}: target = {line.intercept_:.6g} {'-' if line.coef_[0] < 0 else '+'} "
            f"{abs(line.coef_[0]):.6g} * source"
            for objective, line in zip(
                self.subject.objectives, self.transferrers(True), strict=True
            )
        ]

    def sections(self) -> Iterator[tuple[str, str]]:
        """Each model's heading and text."""
        yield "Linear transferrers", "\n".join(self.lines()) + "\n"
        space, sample = self.subject.space, self.sample
        predictors = paper.fit_predictors(space.features[sample], self.values(sample)[0])
        for kind, trees, names in (
            ("Predictor", predictors, space.feature_names),
            ("Tree transferrer", self.transferrers(False), ["source"]),
        ):
            for objective, tree in zip(self.subject.objectives, trees, strict=True):
                yield f"{kind} of {objective}", _tree_text(tree, names)


def fits_to_show(subject: Subject, trials: Sequence[Trial]) -> list[Fit]:
    """Those of the first pair and repeat; first the one whose budget is nearest to ten."""
    first = trials[0]
    fits = [
        Fit(subject, trial, budget)
        for trial in trials
        if (trial.source, trial.target, trial.repeat) == (first.source, first.target, first.repeat)
        and trial.sample <= max(MOST_LEAVES, first.sample)
        for budget in trial.budgets
    ]
    typical = min(fits, key=lambda fit: abs(fit.budget - TYPICAL_BUDGET))
    return [typical, *(fit for fit in fits[:MOST_FITS] if fit is not typical)]


def models_text(fits: Sequence[Fit]) -> str:
    return "\n".join(
        f"# {fit.title}\n" + "".join(f"\n## {heading}\n{text}" for heading, text in fit.sections())
        for fit in fits
    )


def _tree_text(tree: paper.Regressor, names: list[str]) -> str:
    """With enough decimals for about five digits of the smallest number in it."""
    numbers = np.abs(np.r_[tree.tree_.value.ravel(), tree.tree_.threshold])
    decimals = int(np.clip(4 - np.log10(numbers[numbers > 0].min()), 1, 15))
    return export_text(tree, feature_names=names, max_depth=MOST_DEPTH, decimals=decimals)
