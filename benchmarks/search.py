"""How much longer a rewritten search takes than a plain one, and how long the rewrite takes."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

import es_cfd_plugin
from benchmarks.harness import (
    data_option,
    engine_name,
    hardware,
    print_table,
    scratch_index,
    seconds,
    url_option,
)
from es_cfd_plugin import bulk, mapping
from es_cfd_plugin.catalog import Catalog
from es_cfd_plugin.cluster import Cluster, url_path
from es_cfd_plugin.documents import TAGS_KEY, Record, with_tags
from es_cfd_plugin.searching import send
from es_cfd_reranker.languages import STOP_WORDS

Body = dict[str, Any]
KINDS = ("short", "long", "phrase", "bool")
COLUMNS = {"title": "Title", "text": "Review Text", "rating": "Rating", "kind": "Class Name"}
FIELDS = ("title", "text")


def read_reviews(data: Path, count: int) -> list[Record]:
    rows = es_cfd_plugin.read_records(data / "clothing" / "reviews.csv")
    reviews = ({name: row.get(column) for name, column in COLUMNS.items()} for row in rows)
    return [review for review in reviews if review["text"]][:count]


def spliced(head: Record, tail: Record) -> Record:
    """A new review: the first half of one's sentences and the second half of another's."""
    first, second = (review[TAGS_KEY]["text"]["sentences"] for review in (head, tail))
    first, second = first[: (len(first) + 1) // 2], second[(len(second) + 1) // 2 :]
    text = head["text"][: first[-1]["end"]]
    if second:
        shift = len(text) + 1 - second[0]["start"]
        text += " " + tail["text"][second[0]["start"] :]
        first = first + [_shifted(sentence, shift) for sentence in second]
    tags = head[TAGS_KEY] | {"text": head[TAGS_KEY]["text"] | {"sentences": first}}
    return with_tags(head | {"text": text}, tags)


def _shifted(span: Record, by: int) -> Record:
    moved = span | {"start": span["start"] + by, "end": span["end"] + by}
    if "clues" in span:
        moved["clues"] = [_shifted(clue, by) for clue in span["clues"]]
        moved["scopes"] = [[start + by, end + by] for start, end in span["scopes"]]
    return moved


def build_index(
    cluster: Cluster, index: str, reviews: list[Record], size: int, tagger: Any
) -> None:
    """Tagging is the slow part, so each review is tagged once and its sentences are reused."""
    tagged = [
        review
        for review in tagger.tag_records(reviews, FIELDS)
        if review[TAGS_KEY]["text"]["sentences"]
    ]
    properties = {"rating": {"type": "byte"}, "kind": {"type": "keyword"}}
    settings = {"number_of_shards": 1, "number_of_replicas": 0}
    body = {"settings": settings, "mappings": {"properties": properties}}
    cluster.request("PUT", url_path(index), body)
    setup = mapping.set_up(cluster, index, FIELDS, tagger.settings, "en")
    chance = random.Random(0)
    records = (spliced(*chance.choices(tagged, k=2)) for _ in range(size))
    actions = (
        bulk.Action({"index": {"_id": str(number)}}, setup.document(record), number)
        for number, record in enumerate(records)
    )
    for outcome in bulk.write(cluster, index, actions):
        if outcome.error:
            raise click.ClickException(outcome.error)
    # A merge in the background would disturb the timings.
    cluster.request("POST", url_path(index, "_forcemerge"))
    cluster.request("POST", url_path(index, "_refresh"))


def queries(kind: str, reviews: Sequence[Record], seed: int) -> Iterator[Body]:
    """Runs of words from the reviews. They differ, so that the engine's caches help neither."""
    chance = random.Random(f"{kind} {seed}")
    while True:
        words = re.findall(r"[a-z']+", chance.choice(reviews)["text"].lower())
        if kind != "long":
            words = [word if word not in STOP_WORDS["en"] else "" for word in words]
        length = chance.randint(*{"short": (1, 3), "long": (10, 15)}.get(kind, (2, 3)))
        run = words[chance.randrange(len(words) + 1) :][:length]
        if len(run) == length and all(run):
            yield {"query": _query(kind, " ".join(run))}


def _query(kind: str, text: str) -> Body:
    if kind != "bool":
        return {"match_phrase" if kind == "phrase" else "match": {"text": text}}
    return {
        "bool": {
            "must": {"multi_match": {"query": text, "fields": ["title^2", "text"]}},
            "should": {"match_phrase": {"text": text}},
            "filter": {"range": {"rating": {"gte": 3}}},
            "must_not": {"term": {"kind": "Swim"}},
        }
    }


def interleaved(pairs: Sequence[tuple[Callable[[], object], ...]]) -> list[str]:
    """The times of plain and rewritten searches. Each goes first in every second pair."""
    times = np.zeros((len(pairs), 2))
    for number, pair in enumerate(pairs):
        for side in (number % 2, 1 - number % 2):
            times[number, side] = 1000 * seconds(pair[side])
    (plain, ours), (plain_95, ours_95) = np.percentile(times, [50, 95], axis=0)
    return [
        f"{plain:.2f} / {plain_95:.2f}",
        f"{ours:.2f} / {ours_95:.2f}",
        f"{ours / plain:.2f}x / {ours_95 / plain_95:.2f}x",
    ]


def measure(
    cluster: Cluster, index: str, kind: str, reviews: Sequence[Record], count: int, seed: int
) -> list[str]:
    source = queries(kind, reviews, seed)
    catalog = Catalog(cluster, seconds=3600)
    run = partial(send, catalog, index)
    bodies = [next(source) for _ in range(count)]
    ready = [(partial(run, b), partial(run, catalog.rewrite(b, index).body)) for b in bodies]
    rewrites = [seconds(partial(catalog.rewrite, body, index)) for body in bodies]
    # Other queries, whose new words `search` has yet to look up.
    bodies = [next(source) for _ in range(count)]
    search = partial(es_cfd_plugin.search, index=index, cluster=cluster)
    whole = [(partial(run, body), partial(search, body)) for body in bodies]
    return [kind, *interleaved(ready), interleaved(whole)[2], f"{1000 * np.median(rewrites):.3f}"]


@click.command()
@data_option
@url_option
@click.option("--reviews", "size", default=200_000, show_default=True)
@click.option("--queries", "count", default=500, show_default=True, help="Of each kind.")
@click.option("--warm-ups", default=3, show_default=True, help="Rounds before the timed one.")
def main(data: Path, url: str | None, size: int, count: int, warm_ups: int) -> None:
    cluster, reviews = Cluster.of(url), read_reviews(data, size)
    with scratch_index(cluster) as index:
        build_index(cluster, index, reviews, size, es_cfd_plugin.Tagger())
        # The engine's compiler needs thousands of searches to settle.
        for seed in range(warm_ups + 1):
            rows = [measure(cluster, index, kind, reviews, count, seed) for kind in KINDS]
    print(f"{size:,} reviews, {count:,} queries of each kind, {engine_name(cluster)},")
    print(f"{hardware()}. Median / 95th percentile.")
    header = ["query", "plain, ms", "rewritten, ms", "ratio", "ratio of `search`", "rewrite, ms"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
