"""Starting, finding and stopping the local engine."""

import hashlib
import json
import logging
import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NamedTuple

import filelock
import platformdirs
import psutil

from es_cfd_plugin.engine.installation import Installation, is_root
from es_cfd_plugin.errors import CfdError

logger = logging.getLogger(__name__)

_HOST = "127.0.0.1"
# Not 9200, which belongs to any cluster that the user runs here.
_DEFAULT_PORT = 9277
_START_SECONDS = 300
_STOP_SECONDS = 60
_POLL_SECONDS = 0.2


class _Running(NamedTuple):
    process: psutil.Process
    port: int


class LocalEngine:
    """One OpenSearch node on loopback. Its folder holds the program, the data and the state.

    Arguments that are left out come from ES_CFD_ENGINE_DIR, _PORT, _VERSION and _HEAP.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        port: int | None = None,
        version: str | None = None,
        heap: str | None = None,
    ) -> None:
        if os.name != "posix":
            raise CfdError("The local engine needs Linux, macOS or WSL. Give a cluster's --url.")
        folder = folder or os.environ.get("ES_CFD_ENGINE_DIR") or _default_folder()
        self.folder = Path(folder).expanduser().resolve()
        self.log = self.folder / "engine.log"
        self._port = int(_setting("PORT", port, r"\d{1,5}", "9277") or 0)
        self._heap = _setting("HEAP", heap, r"\d+[mMgG]", "2g") or "1g"
        self._installation = Installation(
            self.folder, _setting("VERSION", version, r"\d+(\.\d+)*", "2.19")
        )
        self._state = self.folder / "engine.json"
        # The name tells our engine from any other process or server that took its id or port.
        self._name = "es-cfd-" + hashlib.sha256(os.fsencode(self.folder)).hexdigest()[:12]

    def start(self) -> str:
        """Install and start the engine unless it is up, and return its URL once it is ready."""
        with self._locked():
            running = self._running() or self._launch()
            deadline = time.monotonic() + _START_SECONDS
            while not self._is_ready(running.port):
                if not _is_alive(running.process):
                    raise self._start_failure("stopped while starting")
                if time.monotonic() > deadline:
                    raise self._start_failure(f"is not ready after {_START_SECONDS} s")
                time.sleep(_POLL_SECONDS)
        return _url(running.port)

    def url(self) -> str | None:
        """The engine's URL if it is up and ready."""
        running = self._running()
        return _url(running.port) if running and self._is_ready(running.port) else None

    def stop(self) -> bool:
        """Stop the engine and keep its data. Returns whether it was running."""
        if not self.folder.exists():
            return False
        with self._locked():
            running = self._running()
            if running is None:
                return False
            for end in (running.process.terminate, running.process.kill):
                with suppress(psutil.NoSuchProcess):
                    end()
                deadline = time.monotonic() + _STOP_SECONDS
                while _is_alive(running.process) and time.monotonic() < deadline:
                    time.sleep(_POLL_SECONDS)
            self._state.unlink()
        return True

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            # Whatever the umask, root's engine must get in; its data has a private folder.
            for folder in reversed([self.folder, *self.folder.parents]):
                if not folder.exists():
                    folder.mkdir(exist_ok=True)
                    folder.chmod(0o755)
            with filelock.FileLock(self.folder / "engine.lock"):
                yield
        except OSError as error:
            raise CfdError(
                f"Can't use {self.folder} for the local engine: {error.strerror}. "
                "Set ES_CFD_ENGINE_DIR to a folder that you can write to."
            ) from error

    def _launch(self) -> _Running:
        _free_port(self._port)  # A taken port should not cost a download first.
        self._installation.prepare()
        port = _free_port(self._port)
        logger.info("Starting the local engine; `es-cfd engine stop` stops it")
        pid = self._installation.launch(self._name, port, self._heap, self.log)
        self._state.write_text(json.dumps({"pid": pid, "port": port}))
        try:
            return _Running(psutil.Process(pid), port)
        except psutil.NoSuchProcess:
            raise self._start_failure("stopped while starting") from None

    def _running(self) -> _Running | None:
        with suppress(OSError, ValueError, psutil.Error):
            state = json.loads(self._state.read_text())
            process = psutil.Process(state["pid"])
            if f"-Ecluster.name={self._name}" in process.cmdline():
                return _Running(process, state["port"])
        return None

    def _is_ready(self, port: int) -> bool:
        """Whether our engine answers, with its stored indices open again."""
        with closing(HTTPConnection(_HOST, port, timeout=30)) as connection:
            try:
                connection.request("GET", "/_cluster/health?wait_for_events=languid&timeout=5s")
                health = json.load(connection.getresponse())
            except (OSError, HTTPException, ValueError):
                return False
        if health.get("cluster_name") != self._name:
            return False
        # Red with no shard on its way up is a damaged index, which must not block the others.
        opening = health["initializing_shards"] or health["number_of_in_flight_fetch"]
        state_loaded = health["status"] != "red" or health["unassigned_shards"]
        return bool(state_loaded and not (health["status"] == "red" and opening))

    def _start_failure(self, what: str) -> CfdError:
        lines = self.log.read_text(errors="replace").strip().splitlines() or ["no output"]
        errors = [line for line in lines if re.search(r"Exception|Error|ERROR", line)]
        return CfdError(
            f"The local engine {what}: {(errors or lines)[-1].strip()[:300]}. See {self.log}."
        )


def _default_folder() -> Path:
    # Root's home is closed to the user that root's engine runs as.
    return Path("/var/lib/es-cfd") if is_root() else platformdirs.user_data_path("es-cfd")


def _setting(name: str, given: object, pattern: str, example: str) -> str | None:
    variable = f"ES_CFD_ENGINE_{name}"
    value = str(given or os.environ.get(variable, ""))
    if value and not re.fullmatch(pattern, value):
        raise CfdError(f"{variable} must look like {example}, not {value!r}.")
    return value or None


def _free_port(wanted: int) -> int:
    """The wanted port; when none is wanted, the default or else any free one."""
    for port in [wanted] if wanted else [_DEFAULT_PORT, 0]:
        with suppress(OSError, OverflowError), socket.create_server((_HOST, port)) as listener:
            return int(listener.getsockname()[1])
    raise CfdError(f"Port {wanted} is taken or not allowed. Set ES_CFD_ENGINE_PORT to another.")


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _url(port: int) -> str:
    return f"http://{_HOST}:{port}"
