"""What `index` and `backfill` tell their caller about the records, and where rejects go."""

from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from es_cfd_plugin.files import Reject, RejectsFile

_KEPT_REJECTS = 100


@dataclass
class Report:
    read: int = 0
    tagged: int = 0
    indexed: int = 0
    unchanged: int = 0
    rejected: int = 0
    first_rejects: list[Reject] = field(default_factory=list)
    rejects_file: Path | None = None


class RejectLog:
    """Hands each reject to the report, the caller's function and the file."""

    def __init__(
        self,
        report: Report,
        path: str | PathLike[str] | None,
        on_reject: Callable[[Reject], None] | None,
    ) -> None:
        self._report = report
        self._file = None if path is None else RejectsFile(path)
        self._on_reject = on_reject

    def add(self, reject: Reject) -> None:
        if len(self._report.first_rejects) < _KEPT_REJECTS:
            self._report.first_rejects.append(reject)
        if self._on_reject:
            self._on_reject(reject)
        if self._file:
            self._file.write(reject)

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._report.rejects_file = self._file.path
