"""The file of rejected records: JSON Lines that can be mended and read again."""

import filecmp
import json
from collections.abc import Iterable
from itertools import count, takewhile
from os import PathLike
from pathlib import Path
from typing import IO

from es_cfd_plugin.errors import CfdError
from es_cfd_plugin.files.rows import Reject

REJECTED_KEY = "_rejected"
NOT_MENDED = 'this rejected line is still broken. Mend its "raw", or replace it with the record'


class RejectsFile:
    """Made when the first record is rejected. It never replaces a file, which may be half mended.

    If `path` is taken, a number goes before its suffix; `path` then holds the name that was used.
    A run that rejects just what an earlier one did leaves no second copy.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self._wanted = Path(path)
        self._file: IO[str] | None = None
        self.path: Path | None = None

    def write(self, reject: Reject) -> None:
        note = {
            "reason": reject.reason,
            "file": reject.origin.name,
            reject.origin.unit: reject.line,
            "id": reject.id,
            "header": reject.header,
            "raw": reject.raw,
        }
        entry = {
            **(reject.record or {}),
            REJECTED_KEY: {key: value for key, value in note.items() if value is not None},
        }
        try:
            self._file = self._file or self._create()
            self._file.write(json.dumps(entry, ensure_ascii=False) + "\n")
            self._file.flush()
        except OSError as error:
            raise CfdError(
                f"Can't write the rejected records to {self._wanted}: {error.strerror}. "
                "Choose another place with --rejects, and run the command again."
            ) from None

    def close(self) -> None:
        if self._file is None or self.path is None:
            return
        self._file.close()
        for earlier in takewhile(self.path.__ne__, self._candidates()):
            if filecmp.cmp(earlier, self.path, shallow=False):
                self.path.unlink()
                self.path = earlier
                break

    def _create(self) -> IO[str]:
        self.path = next(path for path in self._candidates() if not _holds_data(path))
        # Bytes that did not decode are written as the escapes \udc80 to \udcff.
        return self.path.open("a", encoding="utf-8", errors="backslashreplace")

    def _candidates(self) -> Iterable[Path]:
        yield self._wanted
        for number in count(2):
            yield self._wanted.with_stem(f"{self._wanted.stem}-{number}")


def _holds_data(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
