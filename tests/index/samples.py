"""Small inputs that the tests of reading and loading share."""

import json
from pathlib import Path

from es_cfd_plugin.files import Reject, read_rows

WISH = "I wish it had a hood."


def save(content, name="reviews.csv", encoding="utf-8"):
    path = Path(name)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(path, fields=("text",), **options):
    """The records, and by line the reasons for the rejects."""
    rows = list(read_rows(path, fields, **options))
    rejects = {row.line: row.reason for row in rows if isinstance(row, Reject)}
    return [row.record for row in rows if not isinstance(row, Reject)], rejects
