"""Each judged query's measures for one run."""

from dataclasses import dataclass

import ir_measures
import numpy as np
from numpy.typing import NDArray

from es_cfd_plugin.evaluation.judgments import WISHED, Qrels, Reasons
from es_cfd_plugin.evaluation.runs import PAGE, Run

NDCG = f"nDCG@{PAGE}"
UNJUDGED = f"unjudged@{PAGE}"
WISHED_HITS = f"{WISHED}@{PAGE}"

Scores = NDArray[np.float64]


def standard_measures(depth: int) -> dict[str, ir_measures.Measure]:
    return {
        NDCG: ir_measures.nDCG @ PAGE,
        "MRR": ir_measures.RR,
        f"P@{PAGE}": ir_measures.P @ PAGE,
        f"recall@{depth}": ir_measures.R @ depth,
    }


@dataclass(frozen=True)
class Judge:
    qrels: Qrels
    reasons: Reasons | None = None
    depth: int = 100
    judged_only: bool = False
    """Close ranks over unjudged hits, which otherwise count as not relevant."""

    def scores(self, run: Run) -> dict[str, Scores]:
        """By measure, a value for each query of `qrels`, in order. One with no hits has zeros."""
        served = {query: [hit.id for hit in run.get(query, ())] for query in self.qrels}
        ranked = served
        if self.judged_only:
            ranked = {q: [id_ for id_ in ids if id_ in self.qrels[q]] for q, ids in served.items()}
        scores = self._standard(ranked)
        scores[UNJUDGED] = np.array(
            [
                np.mean([id_ not in self.qrels[query] for id_ in ids[:PAGE]] or [False])
                for query, ids in served.items()
            ]
        )
        if self.reasons is not None:
            scores[WISHED_HITS] = np.array(
                [
                    sum(self.reasons.get(query, {}).get(id_) == WISHED for id_ in ids[:PAGE])
                    for query, ids in ranked.items()
                ],
                float,
            )
        return scores

    def _standard(self, ranked: dict[str, list[str]]) -> dict[str, Scores]:
        # trec_eval is given numbers for ids, as it cuts text at a NUL, and falling scores, as it
        # would reorder ties.
        qrels, run = {}, {}
        for place, (query, grades) in enumerate(self.qrels.items()):
            numbers = {
                id_: str(n) for n, id_ in enumerate(dict.fromkeys([*grades, *ranked[query]]))
            }
            qrels[str(place)] = {numbers[id_]: grade for id_, grade in grades.items()}
            if ranked[query]:
                run[str(place)] = {numbers[id_]: -float(n) for n, id_ in enumerate(ranked[query])}
        measures = standard_measures(self.depth)
        values = {measure: np.zeros(len(qrels)) for measure in measures.values()}
        for found in ir_measures.iter_calc(list(values), qrels, run):
            values[found.measure][int(found.query_id)] = found.value
        return {name: values[measure] for name, measure in measures.items()}
