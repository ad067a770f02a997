"""When the answer of the network's first layers will do, so that the others need not run."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from es_cfd_ingest.runtimes import Ids, Logits

_SURE_LOGIT = 3.0
# The expected number of tokens on the wrong side of a scope's edge.
_SURE_SCOPE_ERRORS = 1.0


def settle(
    sentences: Logits,
    scopes: Logits,
    lengths: Ids,
    full_answer: Callable[[NDArray[np.intp]], tuple[Logits, Logits]],
) -> tuple[Logits, Logits]:
    """Mends the early answer in place, asking for the full one for the doubtful rows alone.

    The one fades into the other, so that rounding can't make a probability jump.
    """
    doubt = _SURE_LOGIT - np.abs(sentences)
    if (positive := sentences > 0).any():
        real = np.arange(scopes.shape[1]) < lengths[:, None]
        errors = ((1 - np.tanh(np.abs(scopes) / 2)) / 2).sum(1, where=real)
        np.maximum(doubt, errors - _SURE_SCOPE_ERRORS, out=doubt, where=positive)
    rows = np.flatnonzero(doubt > 0)
    if len(rows):
        share = np.minimum(doubt[rows], 1)
        full_sentences, full_scopes = full_answer(rows)
        sentences[rows] += share * (full_sentences - sentences[rows])
        scopes[rows] += share[:, None] * (full_scopes - scopes[rows])
    return sentences, scopes
