"""How good a prediction or a frontier is. A measure that would divide by zero is missing."""

import math

import numpy as np


def mape(truth: np.ndarray, predicted: np.ndarray) -> list[float]:
    """The mean absolute percentage error of each column. A true value of 0 has no percentage."""
    errors = []
    for actual, guess in zip(truth.T, predicted.T, strict=True):
        shares = np.abs(guess[actual != 0] / actual[actual != 0] - 1)
        errors.append(100 * _ratio(shares.sum(), len(shares)))
    return errors


def confusion(optimal: np.ndarray, chosen: np.ndarray) -> dict[str, float]:
    """The paper's Table 4: a frontier judged as a classifier of configurations."""
    tp, fp = int((chosen & optimal).sum()), int((chosen & ~optimal).sum())
    fn, tn = int((~chosen & optimal).sum()), int((~chosen & ~optimal).sum())
    p, n, pcp, pcn = tp + fn, fp + tn, tp + fp, fn + tn
    return {
        **{"p": p, "n": n, "pcp": pcp, "pcn": pcn, "tp": tp, "fp": fp, "fn": fn, "tn": tn},
        "tpr": _ratio(tp, p),
        "fnr": _ratio(fn, p),
        "tnr": _ratio(tn, n),
        "fpr": _ratio(fp, n),
        "ppv": _ratio(tp, pcp),
        "fdr": _ratio(fp, pcp),
        "npv": _ratio(tn, pcn),
        "for": _ratio(fn, pcn),
        "f1": _ratio(2 * tp, p + pcp),
        "mcc": _ratio(tp * tn - fp * fn, math.sqrt(p * n * pcp * pcn)),
    }


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan
