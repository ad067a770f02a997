"""Rules that guess a label without reading the text. Where they do well, the set is biased."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from es_cfd_plugin.evaluation.units import Flags, Units

DETECTOR = "detector"
_FOLDS = 5

Rule = Callable[[Units, Units, np.random.Generator], Flags]
"""Learns from the first units, and flags the second."""


def _everything(train: Units, test: Units, chance: np.random.Generator) -> Flags:
    return np.ones(len(test), bool)


def _commonest_position(train: Units, test: Units, chance: np.random.Generator) -> Flags:
    commonest = [name for name, _ in Counter(train.position[train.label]).most_common(1)]
    return np.isin(test.position, commonest)


def _drawn_position(train: Units, test: Units, chance: np.random.Generator) -> Flags:
    """One row of each document, at a position drawn as the positives' positions fall."""
    counts = Counter(train.position[train.label])
    places = list(zip(test.document, test.position, strict=True))
    sharing = Counter(places)
    weights = np.array([counts[place[1]] / sharing[place] for place in places]) + 1e-9
    # The earliest of exponential waits is a draw in proportion to the weights.
    order = np.argsort(chance.exponential(1 / weights))
    flags = np.zeros(len(test), bool)
    flags[order[np.unique(test.document[order], return_index=True)[1]]] = True
    return flags


def _length(train: Units, test: Units, chance: np.random.Generator) -> Flags:
    """All that is longer, or all that is shorter, than the limit with the best F1."""
    best = (-1.0, 1, 0.0)
    for sign in (1, -1) if len(train) else ():
        for limit in np.unique(np.percentile(sign * train.length, range(100))):
            best = max(best, (f1(train.label, sign * train.length >= limit), sign, limit))
    return best[1] * test.length >= best[2]


def _clue(train: Units, test: Units, chance: np.random.Generator) -> Flags:
    return test.has_clue


_BY_POSITION: dict[str, Rule] = {
    "commonest position": _commonest_position,
    "drawn position": _drawn_position,
}
_OTHERS: dict[str, Rule] = {"length": _length, "clue": _clue}


def f1(labels: Flags, flags: Flags) -> float:
    return float(2 * (labels & flags).sum() / max(1, labels.sum() + flags.sum()))


def guesses(units: Units, seed: int) -> dict[str, Flags]:
    """Each rule's flags, every document judged by what the other folds taught."""
    chance = np.random.default_rng(seed)
    documents, numbers = np.unique(units.document, return_inverse=True)
    folds = (chance.permutation(len(documents)) % _FOLDS)[numbers]
    rules = {"everything": _everything, **(_BY_POSITION if units.has_positions else {}), **_OTHERS}
    flags = {name: np.zeros(len(units), bool) for name in rules}
    for fold in np.unique(folds):
        train, test = units[folds != fold], units[folds == fold]
        for name, rule in rules.items():
            flags[name][folds == fold] = rule(train, test, chance)
    return flags
