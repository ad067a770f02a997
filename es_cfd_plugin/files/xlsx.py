"""Excel workbooks."""

import datetime
import logging
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any, NamedTuple

import openpyxl
from openpyxl.utils.escape import unescape

from es_cfd_plugin.errors import CfdError
from es_cfd_plugin.files.header import HEAD_ROWS, count_named, find_header, spelling_key
from es_cfd_plugin.files.plain import plain
from es_cfd_plugin.files.rows import Origin, ReadOptions, Reject, Row
from es_cfd_plugin.files.table import Cells, NumberCell, read_table

logger = logging.getLogger(__name__)

_ZERO_PADDED = re.compile("0{2,}")


class _Table(NamedTuple):
    title: str
    header: list[str]
    rows: Iterator[Cells]


def read_xlsx(file: IO[bytes], origin: Origin, options: ReadOptions) -> Iterator[Row | Reject]:
    """Every visible sheet that has the named columns, or with none named, the first one's."""
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        tables = [table for sheet in sheets if (table := _table_of(sheet, options))]
        if not tables:
            return
        best = max(tables, key=lambda table: (count_named(table.header, options), _width(table)))
        for table in tables:
            if not _matches(table, best, options):
                logger.info("%s: sheet %r has other columns; left out", origin.name, table.title)
                continue
            name = f"{origin.name}, sheet {table.title}" if len(tables) > 1 else origin.name
            place = origin._replace(name=name, unit="row")
            yield from read_table(table.header, _fitted(table, place), place, options)
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, TypeError, ValueError) as error:
        raise CfdError(
            f"{origin.name} is not a readable xlsx workbook ({error}). "
            "Save it as xlsx again, or unpack it if it is a zip archive."
        ) from None


def _width(table: _Table) -> int:
    return sum(map(bool, table.header))


def _matches(table: _Table, best: _Table, options: ReadOptions) -> bool:
    keys = [{spelling_key(cell) for cell in each.header if cell} for each in (table, best)]
    has_named = count_named(table.header, options) == len(options.named) > 0
    return keys[0] == keys[1] or (has_named and _width(table) > 1)


def _table_of(sheet: Any, options: ReadOptions) -> _Table | None:
    sheet.reset_dimensions()  # Some programs write a wrong size, which would cut rows off.
    rows = (Cells(n, [_text(cell) for cell in row]) for n, row in enumerate(sheet.iter_rows(), 1))
    head = list(islice(rows, HEAD_ROWS))
    position = find_header([row.values for row in head], options)
    if position is None:
        return None
    header = list(head[position].values)
    header += [""] * (max(len(row.values) for row in head) - len(header))
    return _Table(sheet.title, header, chain(head[position + 1 :], rows))


def _fitted(table: _Table, origin: Origin) -> Iterator[Cells | Reject]:
    width = len(table.header)
    for line, cells in table.rows:
        if any(map(str.strip, cells[width:])):
            reason = "it has a value to the right of the last column. Give that column a name"
            yield Reject(reason, origin, line, raw="\t".join(cells))
        else:
            yield Cells(line, [*cells[:width], *[""] * (width - len(cells))])


def _text(cell: Any) -> str:
    """The cell as a CSV export would hold it, so that both are typed by the same rules."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return str(plain(unescape(value)))
    if isinstance(value, float):
        if not value.is_integer():
            return NumberCell(value)
        value = int(value)
    if type(value) is int and _ZERO_PADDED.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return str(plain(value))
