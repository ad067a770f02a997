"""How much of a labelled set can be guessed without reading it, and a subset where less can.

The method is that of Ding and Kejriwal (2020), arXiv:2007.15066.
"""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from es_cfd_plugin.errors import CfdError
from es_cfd_plugin.evaluation import sheet
from es_cfd_plugin.evaluation.baselines import DETECTOR, f1, guesses
from es_cfd_plugin.evaluation.classification import classification_summary
from es_cfd_plugin.evaluation.units import (
    DOCUMENT_COLUMNS,
    POSITION_COLUMNS,
    Flags,
    Units,
    units_of,
)
from es_cfd_plugin.files import Sources
from es_cfd_plugin.labelled import read_sentences
from es_cfd_plugin.tagging import Tagger

# Positions with a smaller share of the positives are too rare to level the others down to.
_MAIN_SHARE = 0.05
_SWEEP_STEPS = 5


@dataclass(frozen=True)
class BiasReport:
    summary: dict[str, Any]
    """What --json prints: `all` and, given positions, `positions`, `balanced` and `sweep`."""
    balanced_rows: list[Mapping[str, Any]] | None

    def write_balanced(self, path: str | os.PathLike[str]) -> None:
        """As JSON Lines if the name ends in .jsonl, and otherwise as a sheet."""
        if self.balanced_rows is None:
            raise CfdError(
                "There are no positions to balance. Name a column with --document-field or "
                "--position-field."
            )
        sheet.check_is_new(path)
        if Path(path).suffix.lower() == ".jsonl":
            lines = (orjson.dumps(row) + b"\n" for row in self.balanced_rows)
            Path(path).write_bytes(b"".join(lines))
            return
        columns = list({name: None for row in self.balanced_rows for name in row})
        cells = ([row.get(name) for name in columns] for row in self.balanced_rows)
        sheet.write_sheet(path, columns, cells)


def evaluate_bias(
    sources: Sources,
    tagger: Tagger | None = None,
    *,
    document_field: str | None = None,
    position_field: str | None = None,
    clues: Sequence[str] | None = None,
    seed: int = 0,
    **read_options: Any,
) -> BiasReport:
    """Score the text-blind baselines and the detector, as the set is and as it is balanced.

    Without a column of positions, a row's position is the third of its document that it is in.
    `clues` are by default the model's. `read_options` are those of `evaluate_detector`.
    """
    named = filter(None, (document_field, position_field, *DOCUMENT_COLUMNS, *POSITION_COLUMNS))
    sentences = read_sentences(sources, spellings=list(named), **read_options)
    if len({sentence.label for sentence in sentences}) < 2:
        raise CfdError("A bias shows only between two classes. Give rows labelled 1 and 0.")
    units = units_of(sentences, tagger or Tagger(), document_field, position_field, clues)
    readable = units.supported.mean() > 0.5

    def flags_of(chosen: Units) -> dict[str, Flags]:
        return guesses(chosen, seed) | ({DETECTOR: chosen.flagged} if readable else {})

    flags = flags_of(units)
    summary: dict[str, Any] = {"all": _described(units, flags)}
    if not units.has_positions:
        return BiasReport(summary, None)
    steps = _ever_less_biased(units, seed)
    summary["positions"] = _by_position(units, flags)
    summary["sweep"] = [_described(step, flags_of(step)) for step in steps]
    summary["balanced"] = summary["sweep"][-1]
    return BiasReport(summary, [sentences[row].record or {} for row in steps[-1].row])


def _described(units: Units, flags: Mapping[str, Flags]) -> dict[str, Any]:
    positions = Counter(units.position[units.label].tolist()) if units.has_positions else Counter()
    return {
        "documents": len(np.unique(units.document)),
        "rows": len(units),
        "positives": int(units.label.sum()),
        "position_shares": {name: n / positions.total() for name, n in positions.most_common()},
        "clue_coverage": float(units.has_clue[units.label].mean()),
        "methods": {name: classification_summary(units.label, own) for name, own in flags.items()},
    }


def _by_position(units: Units, flags: Mapping[str, Flags]) -> dict[str, dict[str, Any]]:
    results = {}
    for name, positives in Counter(units.position[units.label].tolist()).most_common():
        here = units.position == name
        results[name] = {
            "rows": int(here.sum()),
            "positives": positives,
            "clue_coverage": float(units.has_clue[here & units.label].mean()),
            "f1": {method: f1(units.label[here], own[here]) for method, own in flags.items()},
        }
    return results


def _ever_less_biased(units: Units, seed: int) -> list[Units]:
    """Subsets of whole documents, each inside the last: from all of them to the balanced one.

    A document counts for the position of its first positive. Those with none are thinned in
    step, which keeps the share of positives.
    """
    positives = units[units.label][::-1]
    position_of = dict(zip(positives.document.tolist(), positives.position.tolist(), strict=True))
    groups: dict[str | None, list[int]] = {}
    for document in np.random.default_rng(seed).permutation(np.unique(units.document)).tolist():
        groups.setdefault(position_of.get(document), []).append(document)
    plain = groups.pop(None, [])
    sizes = sorted(map(len, groups.values()))
    level = next((size for size in sizes if size >= _MAIN_SHARE * sum(sizes)), sizes[-1])
    steps = []
    for cap in dict.fromkeys(np.linspace(sizes[-1], level, _SWEEP_STEPS).astype(int).tolist()):
        kept = [document for group in groups.values() for document in group[:cap]]
        kept += plain[: round(len(plain) * len(kept) / sum(sizes))]
        steps.append(units[np.isin(units.document, kept)])
    return steps
