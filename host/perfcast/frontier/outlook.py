"""Which configurations may be optimal, and which of them are most worth measuring."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from perfcast.frontier.dominance import LEAST_SPAN, optimal
from perfcast.frontier.question import Question
from perfcast.frontier.readings import Scale

MOST_CONTENDERS = 250
MOST_ANCHORS = 200
DRAWS = 200
Q = dict(acq="ent", floor=0.0, power=1.0, k=1.0, glob=0.0)


class Estimate(Protocol):
    """One metric of every configuration, on its `scale`."""

    scale: Scale
    values: np.ndarray  # `mean` in the metric's own unit
    mean: np.ndarray
    deviation: np.ndarray
    noise: float  # the variance of one more measurement
    twin: np.ndarray

    def covariance(self, rows: np.ndarray) -> np.ndarray: ...


class Outlook:
    """Joint draws of the likeliest contenders. `risk` is each configuration's chance to fail."""

    def __init__(
        self,
        question: Question,
        estimates: Sequence[Estimate],
        risk: np.ndarray,
        tried: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.question, self.estimates = question, estimates
        self.values = np.column_stack([each.values for each in estimates])
        self._risk, self._tried, self._rng = risk, tried, rng
        self.mean = np.column_stack([each.mean for each in estimates])
        self.deviation = np.column_stack([each.deviation for each in estimates])
        self.eligible = question.allowed & (risk < 0.5) & question.admits(self.values)
        self.front = question.front(self.values, self.eligible)

    @cached_property
    def contenders(self) -> np.ndarray:
        """The rows that the fewest standard deviations would put on the frontier."""
        question, doubt = self.question, self.deviation + 1e-9
        costs = question.costs(self.mean)
        cost_doubt = doubt[:, : costs.shape[1]]
        margin = np.full(len(costs), -np.inf)
        for row in self.front[:: len(self.front) // MOST_ANCHORS + 1]:
            margin = np.maximum(margin, ((costs - costs[row]) / cost_doubt).min(axis=1))
        for limit in question.limits:
            column = question.metrics.index(limit.name)
            bound = self.estimates[column].scale.bound(limit.number)
            distance = np.abs(self.mean[:, column] - bound) / doubt[:, column]
            margin = np.where(limit.admits(self.values[:, column]), margin, margin.clip(distance))
        margin[self.front] = -np.inf
        rows = np.flatnonzero(question.allowed & (self._risk < 1))
        rows = rows[np.argsort(margin[rows], kind="stable")]
        untried = rows[~np.isin(rows, self._tried)]
        return np.union1d(rows[:MOST_CONTENDERS], untried[: MOST_CONTENDERS // 2])

    @cached_property
    def covariances(self) -> list[np.ndarray]:
        return [each.covariance(self.contenders) for each in self.estimates]

    @cached_property
    def draws(self) -> np.ndarray:
        """Plausible truths, by draw, contender and metric. Twins stay exactly equal."""
        rows, columns = self.contenders, []
        for estimate, covariance in zip(self.estimates, self.covariances, strict=True):
            _, first, back = np.unique(estimate.twin[rows], return_index=True, return_inverse=True)
            sizes, axes = np.linalg.eigh(covariance[np.ix_(first, first)])
            normal = self._rng.standard_normal((DRAWS, len(first)))
            errors = (normal @ axes * np.sqrt(sizes.clip(0))) @ axes.T
            columns.append(estimate.mean[rows] + errors[:, back] * (estimate.deviation[rows] > 0))
        return np.stack(columns, axis=-1)

    @cached_property
    def probability(self) -> np.ndarray:
        """That each contender is optimal."""
        rows, question = self.contenders, self.question
        drawn = np.stack(
            [each.scale.undo(self.draws[..., at]) for at, each in enumerate(self.estimates)], -1
        )
        drawn = np.where(self.deviation[rows] > 0, drawn, self.values[rows])
        eligible = question.admits(drawn) & (self._rng.random(drawn.shape[:2]) >= self._risk[rows])
        wins = np.zeros(len(rows))
        for costs, kept in zip(question.costs(drawn), eligible, strict=True):
            wins[kept] += optimal(costs[kept])
        return wins / DRAWS

    def worth_measuring(self, count: int, planned: Sequence[int] = ()) -> list[int]:
        rows, p = self.contenders, self.probability
        span = (
            np.maximum(np.ptp(self.mean[self.front], axis=0), LEAST_SPAN)
            if len(self.front)
            else np.ones(len(self.estimates))
        )
        chosen: list[int] = []
        open_ = ~np.isin(rows, [*self._tried, *planned])
        covs = [c.copy() for c in self.covariances]
        while len(chosen) < count and open_.any():
            if Q["acq"] == "ent":
                score = p * (1 - p)
            elif Q["acq"] == "ei":
                inf = np.isin(rows, self.front)
                d = self.question.costs(self.draws / span)
                gap = (d[:, inf, None, :] - d[:, None, :, :]).max(axis=-1).min(axis=1).clip(0)
                score = gap.mean(axis=0) + 1e-6 * p
            else:
                w = (p * (1 - p) if Q["acq"] == "varent" else p) ** Q["power"] + Q["floor"]
                w = w / (w.sum() + 1e-12)
                score = 0
                for b, c, s in zip(self.estimates, covs, span):
                    rel = c - (1 - Q["glob"]) * (w @ c)
                    score = score + (w @ rel**2) / (c.diagonal() + b.noise + 1e-9) / s**2
                if Q["acq"] == "varp":
                    score = score * p ** Q["k"]
            best = np.where(open_, score, -1).argmax()
            open_[best] = False
            chosen.append(int(rows[best]))
            for b, c in zip(self.estimates, covs):
                c -= np.outer(c[best], c[best]) / (c[best, best] + b.noise + 1e-12)
        return chosen
