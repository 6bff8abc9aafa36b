"""What is believed of one objective on the target: the baseline, plus a learned difference."""

import numpy as np

from perfcast.frontier.baseline import Baseline
from perfcast.frontier.gaussian import Evidence, Kernel, Posterior, Prior, likeliest, plausible
from perfcast.frontier.readings import Readings

ASSUMED_NOISE = 0.02  # where no run was ever repeated
THETA_DRAWS = 16
MOST_TO_AVERAGE = 30  # with more measurements, the likeliest parameters suffice
MOST_TO_TUNE = 150
MOST_TO_CONDITION = 500
P = dict(
    amp=0.1, nug=0.02, slope=0.07, w=0.5, ws=1.0, eff=0.03, effs=0.03, size=1.3, rel=0.0, sp=1.0
)


class Belief:
    def __init__(
        self,
        baseline: Baseline,
        inputs: np.ndarray,
        on_target: Readings,
        rng: np.random.Generator,
    ) -> None:
        twin, on_source = baseline.twin, baseline.readings
        self.baseline, self.readings, self.twin, self.scale = (
            baseline,
            on_target,
            twin,
            baseline.scale,
        )
        self.blind = len(on_target.rows) == 0 and baseline.forecast_error is None
        self.portable = _portable(on_source, on_target, twin)
        rows, first = np.unique(twin[on_target.rows], return_index=True)
        values, noise = on_target.values[first], on_target.variance[first]
        if on_target.noise is None and not self.portable:
            noise = noise + (ASSUMED_NOISE if on_source.noise is None else on_source.noise) ** 2
        self.noise = float(np.median(noise)) if len(rows) else ASSUMED_NOISE**2

        kernel = Kernel(inputs, baseline.mean - baseline.mean.mean())
        differences = values - baseline.mean[rows]
        offset = 0.0 if self.portable or not len(rows) else differences.mean()
        order = rng.permutation(len(rows))

        def evidence(most: int, doubt: bool) -> Evidence:
            kept = order[:most]
            errors = baseline.covariance(rows[kept], rows[kept]) if doubt else 0
            return Evidence(rows[kept], differences[kept] - offset, np.diag(noise[kept]) + errors)

        prior = _prior(baseline.weights, inputs.shape[1])
        if self.portable:
            theta = np.full((1, len(prior.centre)), -np.inf)
        elif len(rows) <= MOST_TO_AVERAGE:
            theta = plausible(kernel, prior, evidence(MOST_TO_AVERAGE, True), THETA_DRAWS, rng)
        else:
            theta = likeliest(kernel, prior, evidence(MOST_TO_TUNE, True))
        self._posterior = Posterior(
            kernel, theta, evidence(MOST_TO_CONDITION, False), baseline.covariance
        )

        distinct = np.unique(twin)
        mean, variance = np.zeros(len(twin)), np.zeros(len(twin))
        mean[distinct], variance[distinct] = self._posterior.marginals(distinct)
        mean += baseline.mean + offset
        variance = (variance + baseline.deviation**2).clip(0)
        direct = np.r_[order[MOST_TO_CONDITION:], np.flatnonzero(noise == 0)]
        if P.get("pin"):
            direct = order
        mean[rows[direct]], variance[rows[direct]] = values[direct], noise[direct]
        if self.portable:
            mean[baseline.known] = baseline.mean[baseline.known]
            variance[baseline.known] = 0
        self.mean, self.deviation = mean[twin], np.sqrt(variance[twin])
        values = self.scale.undo(self.mean)
        values = on_source.restore(values, twin, baseline.known & self.portable)
        self.values = on_target.restore(values, twin, self.deviation == 0)

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        covariance = self._posterior.covariance(self.twin[rows])
        # What was read directly has the doubt of its reading, not the model's.
        ratio = self.deviation[rows] / np.sqrt(covariance.diagonal().clip(1e-18))
        return covariance * np.outer(ratio, ratio)


def _portable(on_source: Readings, on_target: Readings, twin: np.ndarray) -> bool:
    """Whether the objective, as a file's size often does, reads the same on both machines."""
    _, here, there = np.intersect1d(twin[on_source.rows], twin[on_target.rows], return_indices=True)
    steady = not (on_source.noise or on_target.noise)
    return bool(steady and len(here) and (on_source.raw[here] == on_target.raw[there]).all())


def _prior(relevance: np.ndarray, inputs: int) -> Prior:
    options, others = len(relevance), inputs - len(relevance)
    r = (np.sqrt(relevance / relevance.max()).clip(0.01)) ** P["rel"]
    centre = np.log(
        [
            P["amp"],
            P["nug"],
            P["slope"],
            *(P["w"] * r),
            *[P["ws"]] * others,
            *(P["eff"] * r),
            *[P["effs"]] * others,
        ]
    )
    return Prior(centre, np.full(len(centre), P["sp"]), P["size"])
