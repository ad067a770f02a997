"""A table of results, ready for the terminal or a page."""

from typing import NamedTuple


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
