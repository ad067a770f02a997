import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.gateway.running import Http

COMPOSE = Path(__file__).parents[2] / "docker/compose.yaml"


@pytest.mark.parametrize("path", sorted(COMPOSE.parent.glob("*.yaml")), ids=lambda path: path.name)
def test_ports_are_published_on_loopback_only(path):
    services = yaml.safe_load(path.read_text())["services"].values()
    ports = [port for service in services for port in service.get("ports", ())]
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)


def test_the_composed_gateway_tags_and_needs_the_clusters_password():
    if not (shutil.which("docker") and os.environ.get("ES_CFD_TEST_ELASTICSEARCH")):
        pytest.skip("needs Docker: run `make test-elasticsearch`")
    version = os.environ["ES_CFD_TEST_ELASTICSEARCH"]
    environment = os.environ | {"ELASTIC_PASSWORD": "for-tests", "ELASTIC_VERSION": version}
    compose = ["docker", "compose", "-p", "es-cfd-test", "-f", COMPOSE]
    try:
        subprocess.run([*compose, "up", "--build", "--wait"], env=environment, check=True)
        gateway = Http("http://127.0.0.1:9278")
        assert gateway.json("POST", "/_cfd/tag", {"text": "I wish it had a lid."})["counterfactual"]
        assert gateway("GET", "/").status == 401
    finally:
        subprocess.run([*compose, "down", "--volumes"], env=environment, check=True)
