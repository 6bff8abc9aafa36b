"""The default method: the source's values, corrected by a process that sees the options."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from threadpoolctl import ThreadpoolController

from perfcast.frontier.acquisition import most_promising, most_telling
from perfcast.frontier.answer import Answer
from perfcast.frontier.baseline import Baseline, fit_baseline
from perfcast.frontier.belief import Belief
from perfcast.frontier.equivalence import frontier_points, within_noise
from perfcast.frontier.failures import failure_risk
from perfcast.frontier.forecast import Forecast
from perfcast.frontier.measurements import Measurements
from perfcast.frontier.outlook import Outlook
from perfcast.frontier.question import Question
from perfcast.frontier.readings import Readings, Scale, twins
from perfcast.frontier.review import review_beliefs
from perfcast.frontier.sampling import spread

FIRST_TO_EXPLORE = 3
RIVALS_TO_CHOOSE = 100
RIVALS_TO_REPORT = 400


_THREAD_POOLS = ThreadpoolController()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Threads only slow these small matrices down. A caller's `measure` keeps its own."""
    with _THREAD_POOLS.limit(limits=1):
        yield


class Auto:
    """Every answer follows from the measurements and the seed, so a search can be resumed."""

    def __init__(
        self, question: Question, on_source: Measurements, forecast: Forecast | None, seed: int
    ) -> None:
        self.question, self.on_source = question, on_source
        self._forecast, self._seed = forecast, seed
        self._baselines: dict[str, Baseline] = {}
        self._source_risk = failure_risk(question.space.coordinates, on_source)

    def beliefs(self, on_target: Measurements) -> list[Belief]:
        """One for each metric."""
        metrics = self.question.metrics
        baselines, readings = zip(*(self._read(name, on_target) for name in metrics), strict=True)
        on_source = np.column_stack([each.normalised for each in baselines])
        inputs = np.column_stack([self.question.space.coordinates, on_source])
        rng = self._rng(on_target)
        return [
            Belief(baseline, inputs, each, rng)
            for baseline, each in zip(baselines, readings, strict=True)
        ]

    def outlook(self, on_target: Measurements, beliefs: list[Belief], rivals: int) -> Outlook:
        on_source = [each.baseline.mean for each in beliefs]
        features = np.column_stack([self.question.space.coordinates, *on_source])
        risk = np.maximum(self._source_risk, failure_risk(features, on_target))
        risk[on_target.rows] = 0
        return Outlook(self.question, beliefs, risk, on_target.tried, rivals, self._rng(on_target))

    @_one_thread()
    def answer(self, on_target: Measurements) -> Answer:
        question, beliefs = self.question, self.beliefs(on_target)
        outlook = self.outlook(on_target, beliefs, RIVALS_TO_REPORT)
        front, doubts = outlook.recommended(), {"probability": outlook.probabilities()}
        for name, belief in zip(question.metrics, beliefs, strict=True):
            doubts[f"{name}_low"], doubts[f"{name}_high"] = belief.interval()
        costs = question.costs(outlook.values)
        points = frontier_points(costs, front, within_noise(outlook))
        notices = list(review_beliefs(question, beliefs, front))
        source_values = np.column_stack([each.baseline.values for each in beliefs])
        if forecast := self._forecast:
            notices += forecast.notices
            column = question.metrics.index(forecast.metric)
            plain = Auto(question, self.on_source, None, self._seed)
            source_values[:, column] = plain._read(forecast.metric, on_target)[0].values
        return Answer(outlook.values, source_values, front, points, doubts, notices)

    @_one_thread()
    def choose(self, on_target: Measurements, count: int) -> list[int]:
        """What to measure next on the target: first what tells most, then what promises most."""
        outlook = self.outlook(on_target, self.beliefs(on_target), RIVALS_TO_CHOOSE + count)
        first = min(count, FIRST_TO_EXPLORE - len(on_target.rows))
        chosen = most_telling(outlook, first, self.on_source.rows) if first > 0 else []
        if len(chosen) < count and len(on_target.rows) + len(chosen):
            chosen += most_promising(outlook, count - len(chosen), chosen)
        if len(chosen) < count:
            usable = np.flatnonzero(self.question.allowed & (self._source_risk < 1))
            taken = [*on_target.tried, *chosen]
            rows = outlook.rng.permutation(usable)
            chosen += spread(self.question.space, rows, count - len(chosen), taken)
        return chosen

    @_one_thread()
    def choose_on_source(self, count: int) -> list[int]:
        """The configurations that the source has yet to measure and that may be optimal there."""
        nothing = Measurements(self.on_source.runs[:0], self.on_source.tried[:0])
        baselines = [self._read(name, nothing)[0] for name in self.question.metrics]
        tried, rng = self.on_source.tried, self._rng(self.on_source)
        outlook = Outlook(
            self.question, baselines, self._source_risk, tried, RIVALS_TO_CHOOSE + count, rng
        )
        return most_promising(outlook, count)

    def _read(self, metric: str, on_target: Measurements) -> tuple[Baseline, Readings]:
        coordinates = self.question.space.coordinates
        forecast = self._forecast if self._forecast and self._forecast.metric == metric else None
        known = forecast.values if forecast else self.on_source.runs[metric]
        scale = Scale.suiting(known, on_target.runs[metric])
        there = Readings.of(on_target.runs[metric], scale)
        # The fit is the costly step, and only a surprise on the target calls for another.
        fitted = self._baselines.get(metric)
        if not (fitted and fitted.scale == scale and there.agree_within(fitted.twin)):
            here = Readings.of(known, scale)
            twin = twins(coordinates, here, there)
            error = forecast.error if forecast else None
            fitted = self._baselines[metric] = fit_baseline(coordinates, here, scale, twin, error)
        return fitted, there

    def _rng(self, measured: Measurements) -> np.random.Generator:
        return np.random.default_rng([self._seed, len(measured.tried)])
