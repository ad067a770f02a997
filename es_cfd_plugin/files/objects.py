"""Records that come as objects, with no header: from JSON, Parquet or Python."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import orjson

from es_cfd_plugin.files.plain import plain
from es_cfd_plugin.files.rejects import NOT_MENDED, REJECTED_KEY
from es_cfd_plugin.files.rows import (
    LOOKAHEAD_CHARACTERS,
    LOOKAHEAD_RECORDS,
    MAX_RECORD_CHARACTERS,
    TOO_LONG,
    Origin,
    ReadOptions,
    Reject,
    Row,
    describe_missing,
    missing_fields,
)

logger = logging.getLogger(__name__)


def row_of(value: Any, origin: Origin, line: int) -> Row | Reject:
    """The row for any value, made plain. It may be an entry in a file of rejects."""
    if not isinstance(value, Mapping):
        reason = f"a record must be an object with named fields, not {type(value).__name__}"
        return Reject(reason, origin, line, raw=repr(value))
    try:
        record = plain(value)
    except ValueError as error:
        return Reject(str(error), origin, line)
    if not isinstance(record.get(REJECTED_KEY), dict):
        return Row(record, origin, line)
    note = record.pop(REJECTED_KEY)
    if not record:
        # From `value`, where the bytes that did not decode can still be told.
        written = {key: x for key, x in value[REJECTED_KEY].items() if isinstance(x, str)}
        raw, header = written.get("raw"), written.get("header")
        return Reject(NOT_MENDED, origin, line, raw=raw, header=header)
    return Row(record, origin, line, str(note["id"]) if note.get("id") else None)


def rows_of(values: Iterable[Any], origin: Origin) -> Iterator[Row | Reject]:
    """Rows of values that were never text, so their size is still to be checked."""
    for number, value in enumerate(values, 1):
        row = row_of(value, origin, number)
        if isinstance(row, Row) and len(orjson.dumps(row.record).decode()) > MAX_RECORD_CHARACTERS:
            row = Reject(TOO_LONG, origin, number)
        yield row


def with_fields_checked(
    rows: Iterator[Row | Reject], origin: Origin, options: ReadOptions
) -> Iterator[Row | Reject]:
    """Hold rows back until each named field has been seen, so that a misspelt one fails first."""
    present: dict[str, None] = {}
    missing = options.named
    held: list[Row | Reject] = []
    size = 0
    while missing and len(held) < LOOKAHEAD_RECORDS and size < LOOKAHEAD_CHARACTERS:
        if (row := next(rows, None)) is None:
            break
        held.append(row)
        if isinstance(row, Row):
            size += len(orjson.dumps(row.record))
            present.update(dict.fromkeys(leaf_paths(row.record)))
            missing = [name for name in missing if name not in present]
        else:
            size += len(row.raw or "")
    if missing and present:
        import difflib

        # Objects may leave a field out, so one text field of several may well be absent.
        others = [name.casefold() for name in present if name not in options.named]
        misspelt = any(difflib.get_close_matches(x.casefold(), others, 1, 0.7) for x in missing)
        if misspelt or options.id_field in missing or set(options.fields) <= set(missing):
            raise missing_fields(origin, missing, present)
        logger.warning("%s", describe_missing(origin, missing, present))
    yield from held
    del held
    yield from rows


def leaf_paths(value: Any, path: str = "") -> Iterator[str]:
    """The dotted path of every value that is not an object."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaf_paths(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value:
        for item in value:
            yield from leaf_paths(item, path)
    else:
        yield path
