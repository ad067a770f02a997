import pytest

from es_cfd_plugin import index, mapping
from tests.gateway.running import FACT, WISH, Gateway, Http


@pytest.fixture(scope="package")
def gateway(engine_url):
    with Gateway("--url", engine_url, "--cores", 1) as running:
        yield running


@pytest.fixture(scope="package")
def engine(engine_url):
    return Http(engine_url)


@pytest.fixture
def empty(cluster, index_name, tagger):
    """An index that is set up for `text` and `title`."""
    mapping.set_up(cluster, index_name, ["text", "title"], tagger.settings, "en")
    return index_name


@pytest.fixture
def coats(cluster, index_name, tagger):
    """Plainly ranked, the wish for a hood comes before the hood."""
    texts = {"wish": WISH, "fact": FACT, "other": "A thin scarf."}
    records = [{"id": id_, "text": text, "stars": 4} for id_, text in texts.items()]
    index(records, index_name, cluster=cluster, tagger=tagger, id_field="id")
    return index_name


@pytest.fixture
def source(engine, index_name):
    """A document as the engine holds it."""
    return lambda id_: engine.json("GET", f"/{index_name}/_source/{id_}")
