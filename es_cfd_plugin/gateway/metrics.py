"""Prometheus metrics. No label holds anything that a caller chose."""

import os

from prometheus_client import (
    REGISTRY,
    CollectorRegistry,
    Counter,
    Histogram,
    generate_latest,
    multiprocess,
)

from es_cfd_plugin.gateway.settings import METRICS_FOLDER

REQUESTS = Counter("cfd_requests", "Requests answered.", ["route", "status"])
SECONDS = Histogram(
    "cfd_request_seconds",
    "Time from a request's first line to the end of its reply.",
    ["route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60),
)
_SEARCHES = Counter("cfd_searches", "Searches, each of an _msearch too.", ["rewritten"])
REWRITTEN = _SEARCHES.labels("true")
UNCHANGED = _SEARCHES.labels("false")
_DOCUMENTS = Counter("cfd_documents", "Writes that needed the model.", ["outcome"])
TAGGED = _DOCUMENTS.labels("tagged")
STORED_UNTAGGED = _DOCUMENTS.labels("untagged")
FAILED = _DOCUMENTS.labels("failed")
BATCH_SIZE = Histogram(
    "cfd_tagging_batch_size", "Documents in a model batch.", buckets=(1, 4, 16, 64, 256, 1024)
)


def exposition() -> bytes:
    """The figures of all workers together."""
    if METRICS_FOLDER not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
