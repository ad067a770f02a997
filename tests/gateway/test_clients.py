"""The official clients, unchanged but for the URL."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gateway.running import FACT, WISH

APPLICATION = """
import importlib, sys
package, name, url, index, wish, fact = sys.argv[1:]
helpers = importlib.import_module(package + ".helpers")
client = getattr(importlib.import_module(package), name)(url, http_compress=True)
assert client.ping()
reviews = {"wish": wish, "fact": fact}
actions = [{"_index": index, "_id": id_, "text": text} for id_, text in reviews.items()]
assert helpers.bulk(client, actions, refresh=True) == (2, [])
hits = client.search(index=index, body={"query": {"match": {"text": "hood"}}})["hits"]["hits"]
assert [hit["_source"] for hit in hits] == [{"text": fact}, {"text": wish}], hits
assert {hit["_id"]: hit["_source"]["text"] for hit in helpers.scan(client, index=index)} == reviews
client.update(index=index, id="wish", body={"doc": {"text": "It has a hood."}}, refresh=True)
reply = client.msearch(body=[{"index": index}, {"query": {"match": {"text": "hood"}}}])
assert reply["responses"][0]["hits"]["hits"][0]["_id"] == "wish"
try:
    client.get(index=index, id="absent")
except Exception as error:
    print(type(error).__name__)
"""
# Clients 8 and 9 need different transports, so `make test` installs 8 here.
CLIENT_8 = Path(sys.prefix, "client8")


@pytest.mark.parametrize("package", ["elasticsearch", "elasticsearch8", "opensearchpy"])
def test_an_application_works_unchanged(gateway, empty, package):
    environment = dict(os.environ)
    if package == "elasticsearch8":
        if not CLIENT_8.exists():
            pytest.skip("needs client 8, which `make test` installs")
        environment["PYTHONPATH"] = str(CLIENT_8)
    name = "OpenSearch" if package == "opensearchpy" else "Elasticsearch"
    command = [sys.executable, "-c", APPLICATION, package, name, gateway.url, empty, WISH, FACT]
    assert subprocess.check_output(command, env=environment, text=True) == "NotFoundError\n"
