"""A local server for the faults and credentials that the real engine can't be made to show."""

import gzip
import json
import threading
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl

from es_cfd_plugin.cluster import ClusterError

HANG_UP = object()


class Request(NamedTuple):
    method: str
    path: str
    params: dict
    headers: Message
    body: bytes

    @property
    def bulk_ids(self):
        """The ids of a bulk request that has a document for each action."""
        actions = self.body.split(b"\n")[:-1:2] if self.path.endswith("/_bulk") else []
        return [next(iter(json.loads(line).values()))["_id"] for line in actions]


class MockCluster:
    """Records each request and passes it to `answer`, which by default asks the real `cluster`.

    `answer` returns a status and a body, HANG_UP, or None to have the request forwarded.
    """

    def __init__(self, cluster=None, answer=None, tls=None):
        self.requests = []
        self.answer = answer or (lambda request: None)
        self._cluster = cluster
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    @property
    def bulks(self):
        return [request.bulk_ids for request in self.requests if request.bulk_ids]

    def forward(self, request):
        body = request.body if request.bulk_ids else json.loads(request.body or "null")
        try:
            return 200, self._cluster.unchecked(request.method, request.path, body, request.params)
        except ClusterError as error:
            return error.status, error.body


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        path, _, query = self.path.partition("?")
        request = Request(self.command, path, dict(parse_qsl(query)), self.headers, body)
        mock = self.server.mock
        mock.requests.append(request)
        answer = mock.answer(request) or mock.forward(request)
        if answer is HANG_UP:
            return
        status, reply = answer
        is_page = isinstance(reply, str)
        data = (reply if is_page else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("content-type", "text/html" if is_page else "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_PUT = do_POST = do_DELETE = handle_any

    def log_message(self, *arguments):
        pass
