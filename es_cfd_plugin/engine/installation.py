"""The local engine's files, and the command that runs it."""

import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from es_cfd_plugin.errors import CfdError

logger = logging.getLogger(__name__)

_DEFAULT_VERSION = "3.5"
_SETTINGS = {
    "network.host": "127.0.0.1",
    "transport.port": "0",
    "discovery.type": "single-node",
    # A laptop's nearly full disk would otherwise turn every index read-only.
    "cluster.routing.allocation.disk.threshold_enabled": "false",
    "cluster.default_number_of_replicas": "0",
}


def is_root() -> bool:
    return os.geteuid() == 0


class Installation:
    """`program/` holds OpenSearch and its JDK; `node/` holds all that the engine writes."""

    def __init__(self, folder: Path, version: str | None) -> None:
        self._folder = folder
        self._version = version
        self._program = folder / "program"
        self._home = self._program / "libexec" / "opensearch"
        self._node = folder / "node"

    def prepare(self) -> None:
        """Install whatever is missing. Each step is done again if it was interrupted."""
        self._check_reachable()
        marker = self._program / "installed-version"
        if not marker.exists():
            version = self._version or _DEFAULT_VERSION
            self._download(version)
            marker.write_text(version)
        elif self._version not in (None, marker.read_text()):
            raise CfdError(
                f"{self._folder} holds OpenSearch {marker.read_text()}, not {self._version}. "
                "Set ES_CFD_ENGINE_DIR to another folder for another version."
            )
        if not self._node.exists():
            self._make_node_folder()

    def launch(self, name: str, port: int, heap: str, log: Path) -> int:
        """Start the engine apart from this process, and return its process id."""
        settings = _SETTINGS | {
            "cluster.name": name,
            "http.port": port,
            "path.data": self._node / "data",
            "path.logs": self._node / "logs",
        }
        # Built from nothing, so that neither the user's Java settings nor secrets reach it.
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "LC_ALL": "C.UTF-8",
            "OPENSEARCH_JAVA_HOME": str(self._program / "lib" / "jvm"),
            "OPENSEARCH_JAVA_OPTS": f"-Xms{heap} -Xmx{heap}",
            "OPENSEARCH_PATH_CONF": str(self._node / "config"),
            # Relative, because the start script splits this path at spaces.
            "OPENSEARCH_TMPDIR": os.path.relpath(self._node / "tmp", self._home),
        }
        command = [str(self._home / "bin" / "opensearch")]
        command += [f"-E{key}={value}" for key, value in settings.items()]
        # The shell exits at once, so the engine is nobody's child and never lingers as a zombie.
        with log.open("wb") as output:
            shell = subprocess.run(
                ["/bin/sh", "-c", '"$@" >&2 & echo $!', "sh", *command],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=output,
                cwd=self._home,
                env=environment,
                start_new_session=True,
                check=True,
                **_engine_account(),
            )
        return int(shell.stdout)

    def _check_reachable(self) -> None:
        if not is_root():
            return
        probe = subprocess.run(["test", "-x", self._folder], check=False, **_engine_account())
        if probe.returncode:
            raise CfdError(
                "OpenSearch refuses to run as root, so it runs as the user nobody, who can't "
                f"enter {self._folder}. Set ES_CFD_ENGINE_DIR to a folder outside private ones."
            )

    def _download(self, version: str) -> None:
        logger.info("Installing OpenSearch %s from conda-forge into %s", version, self._folder)
        shutil.rmtree(self._program, ignore_errors=True)
        script = Path(__file__).with_name("download.py")
        # OpenSearch 2 needs the security manager, which Java 24 dropped.
        java = "openjdk 21.*" if version.startswith("2") else "openjdk >=21,<26"
        result = subprocess.run(
            [sys.executable, "-P", script, self._program, f"opensearch {version}.*", java],
            capture_output=True,
            text=True,
            umask=0o022,
            check=False,
        )
        if result.returncode:
            reason = result.stderr.rpartition("Exception: ")[2].rpartition("Error: ")[2].strip()
            reason = reason or f"the installer ended with status {result.returncode}"
            raise CfdError(
                f"Can't install OpenSearch {version} from conda-forge: {reason[-300:]}. "
                "Check the network and the disk, or use your own cluster with --url."
            )
        for required in ("plugins", "extensions"):
            (self._home / required).mkdir(exist_ok=True)
            (self._home / required).chmod(0o755)

    def _make_node_folder(self) -> None:
        draft = self._folder / "node.draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        shutil.copytree(self._home / "config", draft / "config")
        for name in ("data", "logs", "tmp"):
            (draft / name).mkdir()
        # The stock options write GC logs and heap dumps among the program's read-only files.
        options = draft / "config" / "jvm.options"
        lines = options.read_text().splitlines(keepends=True)
        options.write_text("".join(x for x in lines if "logs/" not in x and "HeapDump" not in x))
        if account := _engine_account():
            for path in [*draft.rglob("*"), draft]:
                os.chown(path, account["user"], account["group"])
        draft.rename(self._node)


def _engine_account() -> dict[str, Any]:
    """Arguments for `subprocess` that give up root, which OpenSearch refuses."""
    if not is_root():
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
