"""`es-cfd index` beside its two halves, and a long load with a kill in the middle."""

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import click

from benchmarks.harness import (
    Watched,
    clothing_reviews,
    data_option,
    engine_name,
    hardware,
    print_table,
    scratch_index,
    seconds,
    url_option,
)
from benchmarks.tagging.reviews import write_json_lines
from es_cfd_plugin import Cluster, Tagger, bulk, mapping, read_records
from es_cfd_plugin.cluster import url_path
from es_cfd_plugin.documents import Record

FIELD = "Review Text"
ROUNDS = 3


def load_tagged(cluster: Cluster, index: str, records: list[Record], tagger: Tagger) -> None:
    mapping.set_up(cluster, index, [FIELD], tagger.settings, "en")
    actions = (bulk.Action({"index": {"_id": n}}, each, n) for n, each in enumerate(records))
    assert not any(outcome.error for outcome in bulk.write(cluster, index, actions))
    cluster.request("POST", url_path(index, "_refresh"))


def beside_its_halves(cluster: Cluster, path: Path) -> list[tuple[str, str]]:
    tagger = Tagger()
    tagged = list(tagger.tag_records(read_records(path, FIELD), FIELD))
    rounds = []
    for _ in range(ROUNDS):
        with scratch_index(cluster) as index:
            loading = seconds(partial(load_tagged, cluster, index, tagged, tagger))
        (tag := Watched("tag", path, "--field", FIELD)).finish()
        with scratch_index(cluster) as index:
            whole = Watched(
                "index", path, "--field", FIELD, "--index", index, "--url", cluster.address
            )
            whole.finish()
        rounds.append((tag.seconds, loading, whole.seconds, whole.peak))
    tagging, loading, both, peak = map(median, zip(*rounds, strict=True))
    return [
        ("`es-cfd tag`", f"{tagging:.1f} s"),
        ("bulk loading of the tagged records", f"{loading:.1f} s"),
        ("`es-cfd index`", f"{both:.1f} s, {peak:.0f} MB"),
        ("**over the slower half**", f"**{both / max(tagging, loading):.2f}x**"),
    ]


def stored_count(cluster: Cluster, index: str) -> int:
    path = url_path(index, "_count")
    return int(cluster.request("GET", path, params={"ignore_unavailable": True})["count"])


def killed_and_finished(cluster: Cluster, path: Path, count: int) -> Iterator[tuple[str, ...]]:
    with scratch_index(cluster) as index:
        for kill_when in (lambda: stored_count(cluster, index) > count // 2, lambda: False):
            run = Watched("index", path, "--index", index, "--url", cluster.address)
            ending = run.finish(kill_when)
            yield f"{run.seconds:.0f} s", f"{run.peak:.0f} MB", ending
        assert stored_count(cluster, index) == count
        yield "", "", f"the index holds {count:,} documents"


@click.command(help=__doc__)
@data_option
@url_option
@click.option(
    "--many", default=1_000_000, show_default=True, help="Reviews; 0 skips the long load."
)
def main(data: Path, url: str | None, many: int) -> None:
    cluster = Cluster.of(url)
    print(f"Indexing into {engine_name(cluster)}, on {hardware()}")
    rows = beside_its_halves(cluster, data / "clothing/reviews.csv")
    print_table(["the clothing reviews", f"median of {ROUNDS}"], rows)
    if many:
        with tempfile.TemporaryDirectory() as folder:
            reviews = islice(cycle(filter(None, clothing_reviews(data))), many)
            path = write_json_lines(Path(folder, "many.jsonl"), reviews)
            print_table(["time", "peak memory", "end"], killed_and_finished(cluster, path, many))


if __name__ == "__main__":
    main()
