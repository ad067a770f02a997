"""What the benchmarks share: the data folder, the command, timing and tables."""

import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click
import psutil

ES_CFD = str(Path(sys.executable).with_name("es-cfd"))

data_option = click.option(
    "--data",
    envvar="ES_CFD_DATA",
    required=True,
    type=click.Path(exists=True, path_type=Path),
    help="The folder of data sets.  [default: ES_CFD_DATA]",
)


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{os.cpu_count()} cores of {named[1] if named else platform.processor()}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def seconds(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def megabytes(pid: int) -> float:
    """The resident memory of a process and its children."""
    try:
        process = psutil.Process(pid)
        return sum(p.memory_info().rss for p in (process, *process.children(recursive=True))) / 1e6
    except psutil.NoSuchProcess:
        return 0.0


def run_command(*arguments: object) -> None:
    """Runs `es-cfd` to its end, and shows its output only if it fails."""
    done = subprocess.run(
        [ES_CFD, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    if done.returncode:
        raise click.ClickException(done.stderr)
