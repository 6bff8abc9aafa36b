"""The default method: the source's values, corrected by a process that sees the options."""

import numpy as np

from perfcast.frontier.answer import Answer
from perfcast.frontier.baseline import Baseline, fit_baseline
from perfcast.frontier.belief import Belief
from perfcast.frontier.equivalence import frontier_points, within_noise
from perfcast.frontier.failures import failure_risk
from perfcast.frontier.forecast import DEVIATIONS_90, Forecast
from perfcast.frontier.measurements import Measurements
from perfcast.frontier.outlook import Outlook
from perfcast.frontier.question import Question
from perfcast.frontier.readings import Readings, Scale, twins
from perfcast.frontier.review import review_beliefs
from perfcast.frontier.sampling import spread

FIRST_SPREAD = 3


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
        ranked = np.column_stack([each.ranks for each in baselines])
        inputs = np.column_stack([self.question.space.coordinates, ranked])
        rng = self._rng(on_target)
        return [
            Belief(baseline, inputs, each, rng)
            for baseline, each in zip(baselines, readings, strict=True)
        ]

    def outlook(self, on_target: Measurements, beliefs: list[Belief]) -> Outlook:
        on_source = [each.baseline.mean for each in beliefs]
        features = np.column_stack([self.question.space.coordinates, *on_source])
        risk = np.maximum(self._source_risk, failure_risk(features, on_target))
        risk[on_target.rows] = 0
        return Outlook(self.question, beliefs, risk, on_target.tried, self._rng(on_target))

    def answer(self, on_target: Measurements) -> Answer:
        question, beliefs = self.question, self.beliefs(on_target)
        outlook = self.outlook(on_target, beliefs)
        doubts = {"probability": np.zeros(len(question.space))}
        doubts["probability"][outlook.contenders] = outlook.probability
        for name, belief in zip(question.metrics, beliefs, strict=True):
            for end, deviations in ("low", -DEVIATIONS_90), ("high", DEVIATIONS_90):
                bound = belief.scale.undo(belief.mean + deviations * belief.deviation)
                doubts[f"{name}_{end}"] = np.where(belief.deviation > 0, bound, belief.values)
        costs = question.costs(outlook.values)
        points = frontier_points(costs, outlook.front, within_noise(outlook))
        notices = list(review_beliefs(question, beliefs))
        source_values = np.column_stack([each.baseline.values for each in beliefs])
        if forecast := self._forecast:
            notices += forecast.notices
            column = question.metrics.index(forecast.metric)
            plain = Auto(question, self.on_source, None, self._seed)
            source_values[:, column] = plain._read(forecast.metric, on_target)[0].values
        return Answer(outlook.values, source_values, outlook.front, points, doubts, notices)

    def choose(self, on_target: Measurements, count: int) -> list[int]:
        """What to measure next on the target."""
        chosen = self._spread(on_target, [], min(count, FIRST_SPREAD - len(on_target.rows)))
        if len(chosen) < count:
            outlook = self.outlook(on_target, self.beliefs(on_target))
            chosen += outlook.worth_measuring(count - len(chosen), chosen)
        return chosen + self._spread(on_target, chosen, count - len(chosen))

    def choose_on_source(self, count: int) -> list[int]:
        """The configurations that the source has yet to measure and that may be optimal there."""
        nothing = Measurements(self.on_source.runs[:0], self.on_source.tried[:0])
        baselines = [self._read(name, nothing)[0] for name in self.question.metrics]
        tried, rng = self.on_source.tried, self._rng(self.on_source)
        outlook = Outlook(self.question, baselines, self._source_risk, tried, rng)
        return outlook.worth_measuring(count)

    def _spread(self, on_target: Measurements, chosen: list[int], count: int) -> list[int]:
        """Far apart, and measured on the source where possible: those show the difference best."""
        taken, more = [*on_target.tried, *chosen], []
        usable = np.flatnonzero(self.question.allowed & (self._source_risk < 1))
        for rows in np.intersect1d(usable, self.on_source.rows), usable:
            if len(more) < count:
                rows = np.random.default_rng(self._seed).permutation(rows)
                more += spread(self.question.space, rows, count - len(more), taken + more)
        return more

    def _read(self, metric: str, on_target: Measurements) -> tuple[Baseline, Readings]:
        coordinates = self.question.space.coordinates
        forecast = self._forecast if self._forecast and self._forecast.metric == metric else None
        known = forecast.values if forecast else self.on_source.runs[metric]
        scale = Scale.suiting(known, on_target.runs[metric])
        here, there = Readings.of(known, scale), Readings.of(on_target.runs[metric], scale)
        twin = twins(coordinates, [here, there])
        # The target's runs rarely change the scale or the twins, and the fit is the costly step.
        fitted = self._baselines.get(metric)
        if not (fitted and fitted.scale == scale and np.array_equal(fitted.twin, twin)):
            fitted = fit_baseline(
                coordinates, here, scale, twin, forecast.error if forecast else None
            )
            self._baselines[metric] = fitted
        return fitted, there

    def _rng(self, measured: Measurements) -> np.random.Generator:
        return np.random.default_rng([self._seed, len(measured.tried)])
