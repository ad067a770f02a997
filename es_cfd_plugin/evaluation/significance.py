"""Whether a difference between two runs over the same queries is more than noise."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

SIGNIFICANT = 0.05

_RESAMPLES = 4999
# Resamples times queries, in memory at once.
_BATCH_VALUES = 2_000_000
_TIE = 1e-9


@dataclass(frozen=True)
class Comparison:
    gain: float
    interval: tuple[float, float] | None
    p: float
    wins: int
    losses: int

    @property
    def is_real_gain(self) -> bool:
        return self.gain > 0 and self.p < SIGNIFICANT


def interval(values: NDArray[np.float64]) -> tuple[float, float] | None:
    """The 95% bootstrap interval of the mean. One value has none."""
    if len(values) < 2:
        return None
    found = stats.bootstrap((values,), np.mean, method="percentile", **_resampling(values))
    return float(found.confidence_interval.low), float(found.confidence_interval.high)


def compare(after: NDArray[np.float64], before: NDArray[np.float64]) -> Comparison:
    """A two-sided paired permutation test, which is exact when few queries differ."""
    gains = np.where(np.abs(after - before) > _TIE, after - before, 0.0)
    moved = gains[gains != 0]
    p = 1.0
    if len(moved) > 1:
        options = {"permutation_type": "samples", **_resampling(moved)}
        p = float(stats.permutation_test((moved,), np.mean, **options).pvalue)
    wins, losses = int((gains > 0).sum()), int((gains < 0).sum())
    return Comparison(float(gains.mean()), interval(gains), p, wins, losses)


def _resampling(values: NDArray[np.float64]) -> dict[str, int]:
    return {"n_resamples": _RESAMPLES, "batch": max(1, _BATCH_VALUES // len(values)), "rng": 0}
