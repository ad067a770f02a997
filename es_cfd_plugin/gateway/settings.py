"""How a gateway is set up. Every process of the gateway gets a copy."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from es_cfd_plugin.clients import new_sender
from es_cfd_plugin.cluster import Cluster
from es_cfd_reranker import DEFAULT_MODE, DEFAULT_WEIGHT

MEGABYTE = 1024 * 1024
# The variable that tells prometheus_client where workers add up their figures.
METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


@dataclass(frozen=True)
class Nodes:
    """Where the cluster is, and the gateway's own credentials for it."""

    urls: tuple[str, ...]
    authorization: str | None = field(default=None, repr=False)
    ca_certs: str | None = None

    @classmethod
    def of(
        cls,
        urls: Sequence[str] = (),
        *,
        cloud_id: str | None = None,
        basic_auth: tuple[str, str] | None = None,
        api_key: str | None = None,
        ca_certs: str | None = None,
    ) -> "Nodes":
        """Takes what `Cluster.connect` does, but several URLs, or lists of them with commas."""
        listed = [url for given in urls for url in re.split(r",\s*(?=https?://)", given)]
        if not listed and cloud_id is None:
            local = Cluster.connect(basic_auth=basic_auth, api_key=api_key, ca_certs=ca_certs)
            return cls((local.address,))
        senders: list[Any] = [
            new_sender(url, cloud_id, basic_auth, api_key, ca_certs) for url in listed or [None]
        ]
        own = (sender.authorization for sender in senders)
        return cls(tuple(s.address for s in senders), next(filter(None, own), None), ca_certs)


@dataclass(frozen=True)
class Settings:
    nodes: Nodes
    # For searches that name none of their own.
    mode: str = DEFAULT_MODE
    weight: float = DEFAULT_WEIGHT
    # Arguments of `Tagger`. An index's mapping overrules all that decides a tag.
    tagger: Mapping[str, Any] = field(default_factory=dict)
    # These three hold for each worker.
    tagging_processes: int = 1
    max_requests: int = 1000
    max_waiting_bytes: int = 32 * MEGABYTE
    max_body_bytes: int = 100 * MEGABYTE
    store_untagged: bool = False
