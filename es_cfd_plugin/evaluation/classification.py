"""Measures of a yes-or-no classifier, with bootstrap intervals, and of its calibration."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_RESAMPLES = 2000
_BINS = 10


def _measures(counts: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    """From counts of true negatives, false positives, false negatives and true positives."""
    tn, fp, fn, tp = counts.T
    with np.errstate(invalid="ignore"):
        spread = np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        return {
            "precision": tp / (tp + fp),
            "recall": tp / (tp + fn),
            "f1": 2 * tp / (2 * tp + fp + fn),
            "mcc": (tp * tn - fp * fn) / spread,
            "accuracy": (tp + tn) / (tp + tn + fp + fn),
        }


def classification_summary(labels: NDArray[np.bool_], flags: NDArray[np.bool_]) -> dict[str, Any]:
    """Each measure and its 95% interval. One that would divide by zero is None."""
    counts = np.bincount(2 * labels + flags, minlength=4).astype(float)
    # Resampling the rows changes only these four counts, so draw the counts themselves.
    draws = np.random.default_rng(0).multinomial(
        len(labels), counts / max(1, len(labels)), _RESAMPLES
    )
    resampled = _measures(draws.astype(float))
    values, intervals = {}, {}
    for name, value in _measures(counts).items():
        defined = not np.isnan(value)
        values[name] = float(value) if defined else None
        intervals[name] = (
            np.nanquantile(resampled[name], [0.025, 0.975]).tolist() if defined else None
        )
    return {
        "sentences": len(labels),
        "counterfactual": int(labels.sum()),
        **values,
        "intervals": intervals,
    }


def reliability(labels: NDArray[np.bool_], probabilities: NDArray[np.float64]) -> dict[str, Any]:
    """Ten bins of equal width, and the expected calibration error over them."""
    numbers = np.minimum((probabilities * _BINS).astype(int), _BINS - 1)
    bins = [
        {
            "sentences": int((numbers == number).sum()),
            "probability": float(probabilities[numbers == number].mean()),
            "share": float(labels[numbers == number].mean()),
        }
        for number in np.unique(numbers)
    ]
    gaps = sum(bin["sentences"] * abs(bin["probability"] - bin["share"]) for bin in bins)
    return {"ece": gaps / max(1, len(labels)), "reliability": bins}
