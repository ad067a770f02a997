import pytest

from es_cfd_plugin import backoff, index
from es_cfd_plugin.cluster import url_path


@pytest.fixture
def pauses(monkeypatch):
    """The pauses of back-offs, which are noted and not slept."""
    noted = []
    monkeypatch.setattr(backoff, "time", type("Clock", (), {"sleep": noted.append}))
    return noted


@pytest.fixture
def load(cluster, index_name, tagger):
    """`index` into this test's index."""

    def run(sources, **options):
        return index(sources, index_name, **{"cluster": cluster, "tagger": tagger} | options)

    return run


@pytest.fixture
def stored(cluster, index_name):
    """The documents of this test's index that a search finds, by id and in order."""

    def search(**body):
        cluster.unchecked("POST", url_path(index_name, "_refresh"))
        reply = cluster.unchecked("POST", url_path(index_name, "_search"), {"size": 10_000} | body)
        hits = reply["hits"]["hits"]
        documents = {hit["_id"]: hit.get("_source") for hit in hits}
        assert len(documents) == len(hits), "an id is stored twice"
        return documents

    return search
