"""Number the frontier's points, so that configurations which noise cannot separate share one."""

from collections.abc import Callable

import numpy as np

from perfcast.frontier.outlook import Outlook

DEVIATIONS = 2.0

Alike = Callable[[int], np.ndarray]


def frontier_points(costs: np.ndarray, front: np.ndarray, alike: Alike | None = None) -> np.ndarray:
    """Each row's point, from 1 in the order of the first objective, or 0 for none.

    `alike` gives the rows that noise cannot separate from one. Equal rows always share a point.
    """
    points = np.zeros(len(costs), int)
    if len(front) == 0:
        return points
    _, ties = np.unique(costs[front], axis=0, return_inverse=True)
    order = np.argsort(ties.ravel(), kind="stable")
    count = 0
    for tied in np.split(front[order], np.flatnonzero(np.diff(ties.ravel()[order])) + 1):
        if not points[tied].any():
            count += 1
            points[tied] = count
            if alike:
                rows = alike(tied[0])
                points[rows[points[rows] == 0]] = count
        points[tied] = points[tied].max()
    return points


def within_noise(outlook: Outlook) -> Alike:
    """Rows whose difference, and the doubt about it, are within the noise of measuring both."""
    rows, objectives = outlook.contenders, len(outlook.question.objectives)

    def alike(row: int) -> np.ndarray:
        at = np.searchsorted(rows, row)
        if at == len(rows) or rows[at] != row:
            return rows[:0]
        close = outlook.eligible[rows]
        pairs = zip(outlook.estimates[:objectives], outlook.covariances, strict=False)
        for estimate, covariance in pairs:
            gap = estimate.mean[rows] - estimate.mean[row]
            doubt = covariance.diagonal() + covariance[at, at] - 2 * covariance[at]
            close &= np.maximum(gap**2, doubt - 1e-15) <= DEVIATIONS**2 * 2 * estimate.noise
        return rows[close]

    return alike
