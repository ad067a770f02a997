"""What the gateway adds to a search, and how it bears many clients and an engine's restart."""

import random
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import click
import numpy as np
import orjson
import urllib3

from benchmarks.harness import (
    ES_CFD,
    data_option,
    engine_name,
    hardware,
    megabytes,
    print_table,
    scratch_index,
    seconds,
)
from benchmarks.search import KINDS, build_index, queries, read_reviews
from es_cfd_plugin import Cluster, Tagger, mapping
from es_cfd_plugin.documents import Record
from es_cfd_plugin.engine import LocalEngine
from es_cfd_plugin.scrolling import scroll

CLIENTS = 32
WARM_UPS = 3
_POOL = urllib3.PoolManager(maxsize=CLIENTS, retries=False)


def post(url: str, body: Any) -> int:
    headers = {"content-type": "application/json"}
    return _POOL.request("POST", url, body=orjson.dumps(body), headers=headers).status


@contextmanager
def serving(cluster: Cluster) -> Iterator[tuple[str, int]]:
    command = [ES_CFD, "serve", "--port", "0", "--url", cluster.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip(), process.pid
        finally:
            process.terminate()


def latencies(urls: list[str], bodies: list[Any]) -> list[str]:
    """Medians for a direct search, an unchanged one through the gateway, and a rewritten one."""
    chance, times = random.Random(0), np.zeros((len(bodies), len(urls)))
    for number, body in enumerate(bodies):
        for side in chance.sample(range(len(urls)), len(urls)):
            times[number, side] = 1000 * seconds(partial(post, urls[side], body))
    direct, unchanged, rewritten = np.median(times, axis=0)
    ratio = f"{rewritten / direct:.2f}x"
    return [f"{direct:.2f}", f"{unchanged - direct:.2f}", f"{rewritten:.2f}", ratio]


def client(number: int, url: str, reviews: list[Record], end: float) -> tuple[Any, Counter[Any]]:
    """Each client has ids of its own, and repeats a write until it is acknowledged."""
    chance, searches = random.Random(number), queries("short", reviews, number)
    written: dict[str, str] = {}
    statuses: Counter[Any] = Counter()
    while time.monotonic() < end:
        id_, text = f"{number}-{chance.randrange(500)}", chance.choice(reviews)["text"]
        write = f"{url}/_doc/{id_}", {"text": text}
        if id_ in written:
            write = f"{url}/_update/{id_}", {"doc": {"text": text}}
        while (status := post(*write)) >= 300:
            statuses["write", status] += 1
            time.sleep(0.5)
        written[id_] = text
        statuses["write", 200] += 1
        statuses["search", post(f"{url}/_search", next(searches))] += 1
    return written, statuses


def soak(cluster: Cluster, url: str, pid: int, reviews: list[Record], duration: int) -> None:
    tagger, engine, memory = Tagger(), LocalEngine(), []
    with scratch_index(cluster) as index, ThreadPoolExecutor(CLIENTS + 1) as pool:
        mapping.set_up(cluster, index, ["text"], tagger.settings, "en")
        end = time.monotonic() + duration
        clients = [pool.submit(client, n, f"{url}/{index}", reviews, end) for n in range(CLIENTS)]
        for fifth in range(1, 6):
            time.sleep(duration / 5)
            memory.append(f"{megabytes(pid):.0f}")
            if fifth == 2:
                restart = pool.submit(lambda: engine.stop() and engine.start())
        restart.result()
        results = [each.result() for each in clients]
        written = {id_: text for own, _ in results for id_, text in own.items()}
        cluster.request("POST", f"/{index}/_refresh")
        stored = {hit["_id"]: hit["_source"] for hit in scroll(cluster, index, {"size": 1000})}
    lost = sum(stored.get(id_, {}).get("text") != text for id_, text in written.items())
    right = zip(stored.values(), tagger.tag_records(stored.values()), strict=True)
    wrong = sum(not new["cfd"]["text"].items() <= old["cfd"]["text"].items() for old, new in right)
    statuses = sum((own for _, own in results), Counter())
    rows = [
        [f"{kind}, status {status}", f"{n:,}"] for (kind, status), n in sorted(statuses.items())
    ]
    rows += [
        ["documents that lack their last acknowledged write", lost],
        ["with wrong tags", wrong],
    ]
    rows += [["memory after each fifth, MB", ", ".join(memory)]]
    print_table([f"{CLIENTS} clients for {duration} s, one restart", ""], rows)


@click.command(help=f"{__doc__} It restarts the local engine.")
@data_option
@click.option("--reviews", "size", default=200_000, show_default=True)
@click.option("--queries", "count", default=500, show_default=True, help="Of each kind.")
@click.option("--seconds", "duration", default=300, show_default=True, help="0 skips the restart.")
def main(data: Path, size: int, count: int, duration: int) -> None:
    cluster, reviews = Cluster.of(None), read_reviews(data, size)
    print(f"The gateway before {engine_name(cluster)}, {size:,} reviews, on {hardware()}")
    with serving(cluster) as (url, pid):
        with scratch_index(cluster) as index:
            build_index(cluster, index, reviews, size, Tagger())
            # All three return the same fields, which leaves the tags out.
            path = f"/{index}/_search?_source_excludes=cfd"
            urls = [cluster.address + path, f"{url}{path}&cfd=off", f"{url}/{index}/_search"]
            for seed in range(WARM_UPS + 1):
                rows = [
                    [kind, *latencies(urls, list(islice(queries(kind, reviews, seed), count)))]
                    for kind in KINDS
                ]
        print_table(["query", "direct, ms", "hop, ms", "rewritten, ms", "ratio"], rows)
        if duration:
            soak(cluster, url, pid, reviews, duration)


if __name__ == "__main__":
    main()
