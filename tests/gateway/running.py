"""`es-cfd serve` as a process, and plain HTTP calls to it or to the engine."""

import json
import subprocess
import sys
import tempfile

import psutil
import urllib3

WISH = "Warm and light, but I wish it had a hood."
FACT = "This long and rather heavy winter coat has a hood that keeps the rain and the snow off."
HOOD = {"query": {"match": {"text": "hood"}}}


class Http:
    def __init__(self, url, **pool_options):
        self.url = url
        self._pool = urllib3.PoolManager(maxsize=16, retries=False, timeout=60, **pool_options)

    def __call__(self, method, path, body=None, **headers):
        """A list is sent as lines of JSON, and bytes as they are."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if isinstance(body, list):
            body = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in body).encode()
        elif isinstance(body, dict):
            body = json.dumps(body).encode()
        headers = {"content-type": "application/json"} | headers
        return self._pool.request(method, self.url + path, body=body, headers=headers)

    def json(self, *arguments, **headers):
        reply = self(*arguments, **headers)
        assert reply.status < 300, reply.data
        return reply.json()


class Gateway(Http):
    def __init__(self, *options, **pool_options):
        self._log = tempfile.NamedTemporaryFile("r")  # noqa: SIM115 - closed on exit
        command = [sys.executable, "-m", "es_cfd_plugin.cli", "serve", "--port", "0", *options]
        self.process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=self._log.file, text=True
        )
        super().__init__(self.process.stdout.readline().strip(), **pool_options)
        assert self.url, self.log

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    def tagging_processes(self):
        children = psutil.Process(self.process.pid).children(recursive=True)
        return [child for child in children if child.nice() > psutil.Process().nice()]

    def __enter__(self):
        self("GET", "/_cfd/ranking")  # It is answered once the model has loaded.
        return self

    def __exit__(self, *error):
        self.process.terminate()
        self.process.wait(60)
        log = self.log
        self._log.close()
        assert "Traceback" not in log and "Error in a request" not in log, log


def ids(reply):
    return [hit["_id"] for hit in reply["hits"]["hits"]]
