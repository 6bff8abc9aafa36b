"""The chance that a configuration fails, from those that did."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from perfcast.frontier.measurements import Measurements

MOST_FOR_UNTRIED = 0.95  # only a run proves a failure
MOST_TO_LEARN_FROM = 5_000


def failure_risk(features: np.ndarray, measured: Measurements) -> np.ndarray:
    """Failures cluster: where options clash, or where time or memory runs out."""
    risk, failed = np.zeros(len(features)), measured.failed
    if len(failed):
        tried = np.random.default_rng(0).permutation(measured.tried)[:MOST_TO_LEARN_FROM]
        forest = ExtraTreesRegressor(40, random_state=0)
        forest.fit(features[tried], np.isin(tried, failed))
        risk = forest.predict(features).clip(max=MOST_FOR_UNTRIED)
    risk[measured.rows], risk[failed] = 0, 1
    return risk
