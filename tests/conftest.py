"""Fixtures for all tests: a real engine, and the shared data sets where they exist."""

import os
import shutil
import socket
import tempfile
import uuid
from pathlib import Path

import pytest
from click.testing import CliRunner

from es_cfd_plugin import Tagger
from es_cfd_plugin.cli import main
from es_cfd_plugin.cluster import Cluster, url_path
from es_cfd_plugin.engine import LocalEngine
from tests import request_schemas

DATA = Path(os.environ["ES_CFD_DATA"]).resolve() if os.environ.get("ES_CFD_DATA") else None


class CheckedCluster(Cluster):
    """Fails a test whose request Elasticsearch's own API schemas would not allow.

    A request that is only test scaffolding can go around the check through `unchecked`.
    """

    def request(self, method, path, body=None, params=None):
        if DATA and (DATA / "es_openapi").is_dir():
            request_schemas.check(DATA / "es_openapi", method, path, body, params or {})
        return self.unchecked(method, path, body, params)

    unchecked = Cluster.request


@pytest.fixture(scope="session", autouse=True)
def local_engine():
    """An engine of the tests' own, not yet installed or started.

    The environment names it, so a command with no --url never meets the developer's own engine,
    nor their ES_CFD_URL and the like.
    """
    # Not under tmp_path, which is closed to the user that root's engine runs as.
    folder = Path(tempfile.mkdtemp(prefix="es-cfd test "))
    folder.chmod(0o755)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("ES_CFD_") and not name.startswith(("ES_CFD_DATA", "ES_CFD_TEST")):
                patch.delenv(name)
        patch.setenv("ES_CFD_ENGINE_DIR", str(folder))
        patch.setenv("ES_CFD_ENGINE_PORT", str(port))
        patch.setenv("ES_CFD_ENGINE_VERSION", os.environ.get("ES_CFD_TEST_VERSION", ""))
        engine = LocalEngine()
        yield engine
    engine.stop()
    shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def tagger():
    return Tagger(device="cpu")


@pytest.fixture
def es_cfd():
    """Runs the command in this process. A crash fails the test."""
    return lambda *arguments, **options: CliRunner().invoke(
        main, list(map(str, arguments)), catch_exceptions=False, **options
    )


@pytest.fixture(scope="session")
def shared_data():
    if DATA is None or not DATA.is_dir():
        pytest.skip("needs the data sets: set ES_CFD_DATA to their folder")
    return DATA


@pytest.fixture(scope="session")
def docker_compose_file(pytestconfig):
    return str(pytestconfig.rootpath / "docker/compose.test.yaml")


@pytest.fixture(scope="session")
def engine_url(request):
    """Elasticsearch in Docker, or the cluster at ES_CFD_TEST_URL, or the tests' own engine."""
    if os.environ.get("ES_CFD_TEST_ELASTICSEARCH"):
        if not shutil.which("docker"):
            pytest.skip("needs Docker")
        port = request.getfixturevalue("docker_services").port_for("elasticsearch", 9200)
        return f"http://127.0.0.1:{port}"
    return os.environ.get("ES_CFD_TEST_URL") or request.getfixturevalue("local_engine").start()


@pytest.fixture(scope="session")
def cluster(engine_url):
    return CheckedCluster.connect(engine_url)


@pytest.fixture
def index_name(cluster):
    """A fresh name. Every index that starts with it is removed afterwards."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    yield name
    # One by one, since Elasticsearch refuses a wildcard in a deletion.
    for index in cluster.unchecked("GET", url_path(f"{name}*", "_alias")):
        cluster.unchecked("DELETE", url_path(index))
