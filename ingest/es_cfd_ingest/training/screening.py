"""Teaching the screen to pass whatever the network might flag."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from es_cfd_ingest.screen import TABLE_BITS, Features, Screen
from es_cfd_ingest.training.examples import Example

_EPOCHS = 4
_BATCH = 128
_RATE = 0.04
# A missed wish costs far more than a sentence that is read twice.
_POSITIVE_WEIGHT = 8.0
# Hiding n-grams at random spreads a cue over all of them, so that it survives a typo.
_DROPOUT = 0.3
# The score at which a sentence is as likely flagged as not.
MIDPOINT = 6.0


def fit_screen(examples: Sequence[Example], seed: int) -> bytes:
    """Logistic regression on each sentence's best stretch, by Adagrad."""
    chance = np.random.default_rng(seed)
    weights = np.zeros(1 << TABLE_BITS, np.float32)
    squares = np.full(1 << TABLE_BITS, 1.0, np.float32)
    wanted = np.array([example.label for example in examples], np.float32)
    for epoch in range(_EPOCHS):
        order = chance.permutation(len(examples))
        for first in range(0, len(order), _BATCH):
            batch = order[first : first + _BATCH]
            features = Features.of([examples[index].text for index in batch])
            slots = np.stack(features.slots)
            shown = (chance.random(slots.shape, np.float32) > _DROPOUT) / np.float32(1 - _DROPOUT)
            evidence = (weights[slots] * shown).sum(0)
            # At first no stretch stands out, so all of them learn; later only the best ones do.
            share, scores = _stretch_shares(features, evidence, sharpness=1.0 + epoch)
            predicted = 1 / (1 + np.exp(np.clip(MIDPOINT - scores, -30, 30)))
            target = wanted[batch]
            error = predicted * (1 - target) - _POSITIVE_WEIGHT * target * (1 - predicted)
            strides = np.diff(features.starts, append=len(evidence))
            by_position = share * np.repeat(error, strides)
            gradient = np.bincount(slots.ravel(), (by_position * shown).ravel(), len(weights))
            squares += gradient**2
            weights -= _RATE * gradient / np.sqrt(squares)
    return Screen.store(weights)


def _stretch_shares(
    features: Features, evidence: NDArray[np.float32], sharpness: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each position's part in its sentence's best stretches, and each sentence's score."""
    running = np.concatenate([[0], np.cumsum(evidence, dtype=np.float64)])
    stretches = running[features.stretch_ends] - running[:-1]
    scores = np.maximum.reduceat(stretches, features.starts)
    strides = np.diff(features.starts, append=len(evidence))
    softmax = np.exp(sharpness * (stretches - np.repeat(scores, strides)))
    softmax[features.stretch_ends == np.arange(len(evidence))] = 1e-30
    softmax /= np.repeat(np.add.reduceat(softmax, features.starts), strides)
    closing = np.bincount(features.stretch_ends, softmax, len(running))[:-1]
    return np.cumsum(softmax - closing), scores
