"""Reading the texts and tags of an index: all of them, or those written since a mark."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from es_cfd_plugin.backfilling.indices import LiveIndex
from es_cfd_plugin.backfilling.safety import setting
from es_cfd_plugin.cluster import Cluster, ClusterError, url_path
from es_cfd_plugin.source_filter import source_filter
from es_cfd_reranker.schema import Json

# Scroll is the one way to page that all the engines share. It must outlast the longest pause
# between two pages, which is the writing of a whole window of Ray's.
_KEEP_ALIVE = "30m"
_FORBIDDEN = 403

# By shard, the highest sequence number that searches see.
Marks = Sequence[int]


class ScanInterrupted(ClusterError):
    """The cluster lost its place in an index, or could read only part of it."""

    def __init__(self, index: str, cause: object) -> None:
        super().__init__(
            f"Reading index {index!r} was interrupted: {str(cause).rstrip('.')}. "
            "Run the command again; it keeps what is done."
        )


def refresh(cluster: Cluster, index: LiveIndex) -> None:
    """Make the latest writes searchable, if the credentials allow."""
    try:
        cluster.request(
            "POST", url_path(index.name, "_refresh"), None, {"ignore_unavailable": True}
        )
    except ClusterError as error:
        if error.status != _FORBIDDEN:
            raise


def read_marks(cluster: Cluster, index: LiveIndex) -> Marks | None:
    """None where the cluster does not show its shards, as on Serverless."""
    shards = int(setting(index.description, "number_of_shards") or 0)
    body = {"size": 0, "aggs": {"mark": {"max": {"field": "_seq_no"}}}}
    marks = []
    for shard in range(shards):
        path = url_path(index.name, "_search")
        reply = _complete(index, cluster.request("POST", path, body, _only(shard)))
        value = reply["aggregations"]["mark"]["value"]
        marks.append(-1 if value is None else int(value))
    return marks or None


def scan(cluster: Cluster, index: LiveIndex, since: Marks | None = None) -> Iterator[Json]:
    """Hits whose `_source` holds what decides their tags."""
    if since is None:
        yield from _scroll(cluster, index, [], {})
    for shard, mark in enumerate(since or ()):
        yield from _scroll(cluster, index, [{"range": {"_seq_no": {"gt": mark}}}], _only(shard))


def _only(shard: int) -> Json:
    return {"preference": f"_shards:{shard}"}


def _scroll(
    cluster: Cluster, index: LiveIndex, filters: list[Json], params: Json
) -> Iterator[Json]:
    body = {
        "size": index.batch_size,
        "sort": ["_doc"],
        "query": {"bool": {"filter": [*index.filters, *filters]}},
        "_source": source_filter(index.setup.holders),
        "seq_no_primary_term": True,
    }
    path = url_path(index.name, "_search")
    reply = cluster.request("POST", path, body, {"scroll": _KEEP_ALIVE, **params})
    remaining = reply["hits"]["total"]["value"]
    try:
        while hits := _complete(index, reply)["hits"]["hits"]:
            yield from hits
            remaining -= len(hits)
            if not remaining:
                return
            reply = _next_page(cluster, index, reply["_scroll_id"])
        # A client that repeats a request whose reply was lost skips a page.
        if remaining:
            raise ScanInterrupted(index.name, f"{remaining:,} documents never arrived")
    finally:
        if "_scroll_id" in reply:
            with suppress(ClusterError):
                cluster.request("DELETE", "/_search/scroll", {"scroll_id": reply["_scroll_id"]})


def _next_page(cluster: Cluster, index: LiveIndex, scroll_id: str) -> Any:
    try:
        body = {"scroll": _KEEP_ALIVE, "scroll_id": scroll_id}
        return cluster.request("POST", "/_search/scroll", body)
    except ClusterError as error:
        raise ScanInterrupted(index.name, error) from error


def _complete(index: LiveIndex, reply: Json) -> Json:
    shards = reply["_shards"]
    if reply["timed_out"] or shards["failed"] or shards["successful"] < shards["total"]:
        raise ScanInterrupted(index.name, "some of its shards did not answer")
    return reply
