"""The ranking's gain on the clothing reviews. The judgments in this folder are model-labelled."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import scratch_index
from es_cfd_plugin import Cluster, Tagger, evaluate, index
from es_cfd_plugin.evaluation.measures import NDCG, UNJUDGED, WISHED_HITS
from es_cfd_reranker import DEFAULT_WEIGHT

_OURS = Path(__file__).parent
_LAST_FEATURE_QUERY = "q27"
COLUMNS = ["wished@10", "nDCG@10", "gain (95% interval)", "unjudged@10"]


class QuerySet(NamedTuple):
    queries: dict[str, str]
    qrels: dict[str, dict[str, int]]
    reasons: dict[str, dict[str, str]]


def _rows(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="\t"))


def query_sets(data: Path) -> dict[str, QuerySet]:
    """The data set's own queries and our development ones are for tuning; the held-out report."""
    queries = [
        [id_, text, "feature" if id_ <= _LAST_FEATURE_QUERY else "general", "development"]
        for id_, text in _rows(data / "clothing/queries.tsv")
    ] + _rows(_OURS / "queries.tsv")[1:]
    reasons: dict[str, dict[str, str]] = {}
    for query, review, *_, reason in (
        _rows(data / "clothing/reasons.tsv") + _rows(_OURS / "judgments.tsv")[1:]
    ):
        reasons.setdefault(query, {})[review] = reason
    sets: dict[str, QuerySet] = {}
    for id_, text, kind, split in sorted(queries, key=lambda row: row[2:]):
        own = sets.setdefault(f"{kind}, {split}", QuerySet({}, {}, {}))
        own.queries[id_], own.reasons[id_] = text, reasons[id_]
        own.qrels[id_] = {review: int(why == "affirmed") for review, why in reasons[id_].items()}
    return sets


@contextmanager
def indexed(cluster: Cluster, reviews: Iterable[str], tagger: Tagger) -> Iterator[str]:
    records = ({"id": str(number), "text": text} for number, text in enumerate(reviews))
    with scratch_index(cluster) as name:
        index(records, name, cluster=cluster, tagger=tagger, id_field="id")
        yield name


def outcome(
    cluster: Cluster, name: str, own: QuerySet, weight: float = DEFAULT_WEIGHT
) -> list[Any]:
    """The cells under COLUMNS: the plain ranking against `downweight`, on judged hits."""
    options = {"reasons": own.reasons, "modes": "downweight", "judged_only": True}
    report = evaluate(own.queries, name, own.qrels, cluster=cluster, weight=weight, **options)
    plain, ours = report.summary.values()
    gain = ours["against_off"][NDCG]
    return [
        f"{plain[WISHED_HITS]} → {ours[WISHED_HITS]}",
        f"{plain[NDCG]:.3f} → {ours[NDCG]:.3f}",
        "{:+.3f} ({:+.3f} to {:+.3f})".format(gain["gain"], *gain["interval"]),
        f"{ours[UNJUDGED]:.1%}",
    ]
