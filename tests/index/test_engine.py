"""The local engine."""

import json
import os
import socket
from contextlib import suppress

import psutil
import pytest

from es_cfd_plugin import CfdError
from es_cfd_plugin.engine import LocalEngine
from tests.index.samples import json_lines, save


@pytest.fixture
def process(local_engine, engine_url):
    """The running engine's process. The engine is up again afterwards."""
    if engine_url != local_engine.url():
        pytest.skip("the tests are pointed at another cluster than the local engine")
    yield psutil.Process(json.loads((local_engine.folder / "engine.json").read_text())["pid"])
    local_engine.start()


def test_it_listens_on_loopback_only_and_never_as_root(es_cfd, engine_url, process):
    for verb in ("start", "status"):
        result = es_cfd("engine", verb)
        assert (result.exit_code, result.stdout) == (0, f"{engine_url}\n")
    assert process.uids().effective != 0
    # A container's root may not look at another user's sockets, so they are found by port.
    port = int(engine_url.rpartition(":")[2])
    with suppress(psutil.AccessDenied):
        listening = [x.laddr for x in psutil.net_connections() if x.status == psutil.CONN_LISTEN]
        assert {x.ip.removeprefix("::ffff:") for x in listening if x.port == port} == {"127.0.0.1"}


def test_a_load_that_the_engine_stops_under_is_finished_by_the_same_load(
    es_cfd, index_name, load, stored, process, pauses
):
    path = save(json_lines({"n": n, "text": "Warm."} for n in range(1500)), "a.jsonl")
    lines = path.read_text()
    load(save("".join(lines.splitlines(keepends=True)[:600]), path.name))
    save(lines, path.name)

    def stop_engine(read):
        if read == 1200:
            assert es_cfd("engine", "stop").exit_code == 0

    with pytest.raises(CfdError, match="Can't reach the cluster"):
        load(path, on_progress=stop_engine)
    assert not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    assert es_cfd("engine", "status").exit_code == 1

    # With no --url, the command starts the engine again, on the data that it had.
    result = es_cfd("index", path, "--index", index_name)
    assert result.stderr.endswith("1500 read, 900 tagged, 900 indexed, 600 unchanged, 0 rejected\n")
    assert sorted(document["n"] for document in stored().values()) == list(range(1500))


def test_a_process_that_took_the_engines_id_is_left_alone(tmp_path):
    (tmp_path / "engine.json").write_text(json.dumps({"pid": os.getpid(), "port": 0}))
    engine = LocalEngine(tmp_path)
    assert (engine.url(), engine.stop()) == (None, False)


def test_a_taken_port_is_refused_before_anything_is_installed(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        engine = LocalEngine(tmp_path, port=listener.getsockname()[1])
        with pytest.raises(CfdError, match="is taken"):
            engine.start()
    assert not (tmp_path / "program").exists()


@pytest.mark.parametrize("name", ["PORT", "HEAP", "VERSION"])
def test_a_bad_setting_names_its_variable(es_cfd, name):
    result = es_cfd("engine", "status", env={f"ES_CFD_ENGINE_{name}": "1 -x"})
    assert result.exit_code == 1 and f"ES_CFD_ENGINE_{name} must look like" in result.stderr
