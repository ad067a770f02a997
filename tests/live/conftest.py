import pytest

from es_cfd_plugin import backfill, bulk
from es_cfd_plugin.backfilling import run
from es_cfd_plugin.cluster import url_path

TEXT = {"type": "text", "analyzer": "english"}


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(run, "SETTLE_SECONDS", 0.01)
    monkeypatch.setattr(run, "_IDLE_SECONDS", 0.05)
    monkeypatch.setattr(run, "_OUTAGE_SECONDS", 0.05)


class Owner:
    """The application that an index belongs to. It knows nothing of tags."""

    def __init__(self, cluster, name, tagger):
        self.name = name
        self.send = cluster.unchecked
        self._cluster = cluster
        self._tagger = tagger

    def create(self, properties=None, settings=None, *, index=None, aliases=None, **mapping):
        mappings = {"properties": {"text": TEXT, **(properties or {})}, **mapping}
        body = {"mappings": mappings, "settings": settings or {}, "aliases": aliases or {}}
        self.send("PUT", url_path(index or self.name), body)

    def put(self, id, source, *, index=None, **params):
        return self.send("PUT", url_path(index or self.name, "_doc", id), source, params)

    def put_all(self, sources):
        actions = (
            bulk.Action({"index": {"_id": id}}, source, id) for id, source in sources.items()
        )
        assert not any(outcome.error for outcome in bulk.write(self._cluster, self.name, actions))

    def get(self, id, *, index=None, **params):
        return self.send("GET", url_path(index or self.name, "_doc", id), None, params)

    def source(self, id, **params):
        return self.get(id, **params)["_source"]

    def is_flagged(self, id, **params):
        return self.source(id, **params)["cfd"]["text"]["counterfactual"]

    def mapping(self, index=None):
        index = index or self.name
        return self.send("GET", url_path(index, "_mapping"))[index]["mappings"]

    def backfill(self, index=None, **options):
        options = {"cluster": self._cluster, "tagger": self._tagger, **options}
        return backfill(index or self.name, **options)


@pytest.fixture
def owner(cluster, index_name, tagger):
    return Owner(cluster, index_name, tagger)


@pytest.fixture
def before_writes(monkeypatch):
    """Runs a function between backfill's last read of some documents and its write of them."""

    def arrange(interfere, times=1):
        write = bulk.write
        left = [times]

        def write_late(cluster, index, actions):
            actions = list(actions)
            if left[0] and any(isinstance(action.context, tuple) for action in actions):
                left[0] -= 1
                interfere()
            return write(cluster, index, actions)

        monkeypatch.setattr(bulk, "write", write_late)

    return arrange
