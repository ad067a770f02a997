"""A backfill while the owner writes and deletes, killed in the middle, and then checked."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import click

from benchmarks.harness import (
    Watched,
    clothing_reviews,
    data_option,
    engine_name,
    hardware,
    print_table,
    scratch_index,
    url_option,
)
from es_cfd_plugin import Cluster, backfill, bulk
from es_cfd_plugin.cluster import url_path
from es_cfd_plugin.scrolling import scroll


class Owner:
    """Writes with external versions, each one above the last, and remembers what it wrote."""

    def __init__(self, cluster: Cluster, index: str, reviews: list[str], count: int) -> None:
        self._cluster, self._index, self._reviews = cluster, index, reviews
        self._versions = [0] * count
        self.texts: dict[str, str] = {}
        self._write([(number, reviews[number % len(reviews)]) for number in range(count)])

    def keep_writing(self, stop: Event) -> int:
        chance, writes = random.Random(0), 0
        while not stop.wait(0.2):
            numbers = chance.sample(range(len(self._versions)), 20)
            texts = [None, *chance.choices(self._reviews, k=len(numbers) - 1)]
            self._write(list(zip(numbers, texts, strict=True)))
            writes += len(numbers)
        return writes

    def _write(self, changes: list[tuple[int, str | None]]) -> None:
        actions = []
        for number, text in changes:
            self._versions[number] += 1
            place = {"_id": number, "version": self._versions[number], "version_type": "external"}
            self.texts.pop(str(number), None)
            if text is None:
                actions.append(bulk.Action({"delete": place}, None, text))
            else:
                self.texts[str(number)] = text
                actions.append(bulk.Action({"index": place}, {"text": text}, text))
        for text, status, error in bulk.write(self._cluster, self._index, actions):
            assert not error or (text is None and status == 404), error


def tagged_count(cluster: Cluster, index: str) -> int:
    tagged = {"nested": {"path": "cfd", "query": {"match_all": {}}, "ignore_unmapped": True}}
    return int(cluster.request("POST", url_path(index, "_count"), {"query": tagged})["count"])


@click.command(help=__doc__)
@data_option
@url_option
@click.option("--reviews", "count", default=200_000, show_default=True)
def main(data: Path, url: str | None, count: int) -> None:
    cluster, stop, rows = Cluster.of(url), Event(), []
    print(f"Backfill of {count:,} reviews in {engine_name(cluster)}, on {hardware()}")
    with scratch_index(cluster) as index, ThreadPoolExecutor(1) as pool:

        def run(name: str, kill_at: int = 2 * count) -> None:
            command = Watched("backfill", "--index", index, "--url", cluster.address)
            ending = command.finish(lambda: tagged_count(cluster, index) > kill_at)
            rows.append([name, f"{command.seconds:.0f} s", f"{command.peak:.0f} MB", ending])

        owner = Owner(cluster, index, list(filter(None, clothing_reviews(data))), count)
        writing = pool.submit(owner.keep_writing, stop)
        try:
            run("under writes", count // 2)
            run("again, under writes")
        finally:
            stop.set()
        writes = writing.result()
        run("after the writes")
        hits = scroll(cluster, index, {"size": 5000, "_source": ["text"]})
        assert {hit["_id"]: hit["_source"]["text"] for hit in hits} == owner.texts
        assert backfill(index, cluster=cluster, dry_run=True).stale == 0
    print_table(["run", "time", "peak memory", "end"], rows)
    print(f"\nNone of the owner's {writes:,} writes was refused or undone, and no tag is stale.")


if __name__ == "__main__":
    main()
