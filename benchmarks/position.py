"""Whether the detector and the ranking's gain depend on where in a review the wish stands."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from benchmarks.harness import clothing_reviews, data_option, print_table, url_option
from benchmarks.relevance import COLUMNS, QuerySet, indexed, outcome, query_sets
from es_cfd_plugin import Cluster, Tagger, evaluate_bias
from training.datasets import ours

PLACES = {"start": 0.0, "middle": 0.5, "end": 1.0}
Marked = Sequence[tuple[str, bool]]
"""A review's sentences, each with whether it is counterfactual."""


def moved(review: Marked, place: str) -> tuple[str, int, int]:
    """The review with its counterfactual sentences at that place, and their span."""
    # Many reviews are cut off, and a last sentence needs a full stop once it is no longer last.
    stopped = [(re.sub(r"(?<![.!?])\Z", ".", text) + " ", is_wish) for text, is_wish in review]
    facts = [text for text, is_wish in stopped if not is_wish]
    wishes = "".join(text for text, is_wish in stopped if is_wish)
    cut = round(PLACES[place] * len(facts))
    before = "".join(facts[:cut])
    return before + wishes + "".join(facts[cut:]), len(before), len(before + wishes)


def labelled_rows(reviews: list[str]) -> list[dict[str, Any]]:
    return [
        row | {"sentence": reviews[int(row["review"])][int(row["start"]) : int(row["end"])]}
        for row in ours("clothing_heldout_labels.tsv")
        if row["label"] != "?"
    ]


def audit(rows: list[dict[str, Any]], tagger: Tagger) -> Iterator[list[str]]:
    summary = evaluate_bias(rows, tagger).summary
    whole, balanced = summary["all"], summary["balanced"]
    yield ["counterfactual sentences", *(str(own["positives"]) for own in (whole, balanced))]
    for place in PLACES:
        shares = (f"{own['position_shares'][place]:.0%}" for own in (whole, balanced))
        yield [f"of them at the {place}", *shares]
    for name in whole["methods"]:
        yield [f"F1, {name}", *(f"{own['methods'][name]['f1']:.3f}" for own in (whole, balanced))]


def found_after_moving(rows: list[dict[str, Any]], place: str, tagger: Tagger) -> str:
    by_review = (list(own) for _, own in groupby(rows, lambda row: row["review"]))
    marked = ([(row["sentence"], row["label"] == "1") for row in own] for own in by_review)
    cases = [moved(review, place) for review in marked if any(wish for _, wish in review)]
    found = sum(
        any(
            start <= first < end
            for own in tagger.tag(text)["sentences"]
            for first, _ in own["scopes"]
        )
        for text, start, end in cases
    )
    return f"{found} of {len(cases)}"


@click.command(help=__doc__)
@data_option
@url_option
def main(data: Path, url: str | None) -> None:
    cluster, reviews, tagger = Cluster.of(url), clothing_reviews(data), Tagger()
    rows = labelled_rows(reviews)
    print_table(["labelled reviews", "as they are", "balanced"], audit(rows, tagger))
    feature = [own for kind, own in query_sets(data).items() if kind.startswith("feature")]
    queries = QuerySet(*(first | second for first, second in zip(*feature, strict=True)))
    marked = [
        [(text[own["start"] : own["end"]], own["counterfactual"]) for own in tag["sentences"]]
        for text, tag in zip(reviews, tagger.tag_many(reviews), strict=True)
    ]
    # With the places taken in turn, the wishes are balanced.
    layouts = {place: [place] for place in PLACES} | {"each in turn": list(PLACES)}
    results = []
    for title, places in layouts.items():
        texts = (moved(own, places[number % len(places)])[0] for number, own in enumerate(marked))
        with indexed(cluster, texts, tagger) as name:
            found = found_after_moving(rows, title, tagger) if title in PLACES else "-"
            results.append([title, found, *outcome(cluster, name, queries)])
    print_table(["wish moved to", "labelled wishes found", *COLUMNS], results)


if __name__ == "__main__":
    main()
