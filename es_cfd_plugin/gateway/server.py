"""Listening on a port, with one worker or several."""

import ipaddress
import logging
import os
import signal
import socket
import ssl
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from es_cfd_plugin.errors import CfdError
from es_cfd_plugin.gateway.settings import METRICS_FOLDER, Settings

logger = logging.getLogger(__name__)

# The engine never closes an idle connection, and a client's pool may count on that.
_IDLE_SECONDS = 3600
_FINISHING_SECONDS = 120
_WORKER_SILENCE_SECONDS = 60


def serve(
    settings: Settings,
    *,
    host: str = "127.0.0.1",
    port: int = 9278,
    workers: int = 1,
    tls_cert: str | None = None,
    tls_key: str | None = None,
    on_listening: Callable[[str], None] | None = None,
) -> None:
    """Run a gateway until SIGTERM or SIGINT, and then let the requests under way finish."""
    _check_certificate(tls_cert, tls_key)
    config = uvicorn.Config(
        partial(_application, settings),
        factory=True,
        interface="asgi3",
        lifespan="on",
        ws="none",
        workers=workers,
        ssl_certfile=tls_cert,
        ssl_keyfile=tls_key,
        # A URL may hold a query or an id, so requests are counted and not logged.
        access_log=False,
        log_config=None,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_FINISHING_SECONDS,
        timeout_worker_healthcheck=_WORKER_SILENCE_SECONDS,
    )
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        if not (tls_cert or ipaddress.ip_address(address).is_loopback):
            logger.warning("Callers' credentials reach %s unencrypted. See --tls-cert.", host)
        if on_listening:
            name = f"[{host}]" if ":" in host else host
            on_listening(f"{'https' if tls_cert else 'http'}://{name}:{port}")
        (_run_one if workers == 1 else _run_several)(config, listener)


def _application(settings: Settings) -> Any:
    # Imported in the worker, after the folder for metrics has been named.
    from es_cfd_plugin.gateway.app import Gateway

    return Gateway(settings)


def _run_one(config: uvicorn.Config, listener: socket.socket) -> None:
    server = uvicorn.Server(config)
    # When it has finished, uvicorn raises the signal again. This makes that a normal end.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: setattr(server, "should_exit", True))
    server.run([listener])


def _run_several(config: uvicorn.Config, listener: socket.socket) -> None:
    with tempfile.TemporaryDirectory(prefix="es-cfd-metrics-") as folder:
        os.environ[METRICS_FOLDER] = folder
        supervisor = Multiprocess(config, [listener])
        supervisor.run()
    if any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes):
        raise SystemExit(STARTUP_FAILURE)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise CfdError(
            f"Can't listen on {host}:{port}: {cause}. Check --host and --port."
        ) from None


def _check_certificate(certificate: str | None, key: str | None) -> None:
    if certificate is None:
        if key is not None:
            raise CfdError("--tls-key needs --tls-cert.")
        return
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError:
        raise CfdError(
            f"Can't use {certificate} for TLS. --tls-cert must be a PEM certificate, and --tls-key "
            "its private key without a password."
        ) from None
