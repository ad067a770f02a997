import pytest
from click.testing import CliRunner

from es_cfd_plugin import Tagger, backoff, index
from es_cfd_plugin.cli import main
from es_cfd_plugin.cluster import url_path


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pauses(monkeypatch):
    """The pauses of back-offs, which are noted and not slept."""
    noted = []
    monkeypatch.setattr(backoff, "time", type("Clock", (), {"sleep": noted.append}))
    return noted


@pytest.fixture(scope="session")
def shared_tagger():
    return Tagger()


@pytest.fixture
def load(cluster, index_name, shared_tagger):
    """`index` into this test's index."""

    def run(sources, **options):
        return index(sources, index_name, **{"cluster": cluster, "tagger": shared_tagger} | options)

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


@pytest.fixture
def es_cfd():
    """Runs the command in this process. A crash fails the test."""
    return lambda *arguments, **options: CliRunner().invoke(
        main, list(map(str, arguments)), catch_exceptions=False, **options
    )
