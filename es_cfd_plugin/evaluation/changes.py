"""How result pages change, which takes no judgments to see."""

from dataclasses import dataclass
from typing import NamedTuple

from es_cfd_plugin.evaluation.runs import PAGE, Hit, Run


class Move(NamedTuple):
    hit: Hit
    was: int | None
    """The plain rank, from 1; None if it was below the hits fetched."""
    now: int | None


@dataclass(frozen=True)
class Changes:
    """Counts over all first pages."""

    queries: int
    pages_changed: int
    pages_only_reordered: int
    first_hit_changed: int
    hits_left: int
    hits_entered: int
    pages_empty: int


def moves(before: list[Hit], after: list[Hit]) -> list[Move]:
    """The hits on either first page whose rank changed."""
    was, now = ({hit.id: rank for rank, hit in enumerate(own, 1)} for own in (before, after))
    shown = {hit.id: hit for hit in (*before[:PAGE], *after[:PAGE])}
    found = (Move(hit, was.get(id_), now.get(id_)) for id_, hit in shown.items())
    return [move for move in found if move.was != move.now]


def count_changes(plain: Run, run: Run) -> Changes:
    pages = [[[hit.id for hit in own[query][:PAGE]] for own in (plain, run)] for query in plain]
    changed = [(before, after) for before, after in pages if before != after]
    return Changes(
        queries=len(pages),
        pages_changed=len(changed),
        pages_only_reordered=sum(set(before) == set(after) for before, after in changed),
        first_hit_changed=sum(before[:1] != after[:1] for before, after in changed),
        hits_left=sum(len(set(before) - set(after)) for before, after in changed),
        hits_entered=sum(len(set(after) - set(before)) for before, after in changed),
        pages_empty=sum(not after for _, after in pages),
    )
