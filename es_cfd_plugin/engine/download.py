"""Installs conda-forge packages with their dependencies: `python -m ... PREFIX SPEC...`.

It runs as a process of its own, which leaves the caller's event loop, umask and memory alone.
"""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def download(prefix: str, *specs: str) -> None:
    packages = await solve(["conda-forge"], list(specs), virtual_packages=VirtualPackage.detect())
    await install(packages, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(download(*sys.argv[1:]))
    # Rattler's threads may still call into Python, and crash an interpreter that is shutting down.
    os._exit(0)
