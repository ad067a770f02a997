"""Tables of text on standard output."""

from collections.abc import Iterable

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from es_cfd_plugin.cli.terminal import printable
from es_cfd_plugin.evaluation.text_table import TextTable

# A narrower terminal scrolls rather than loses digits.
_WIDTH = 160


def print_tables(tables: Iterable[TextTable]) -> None:
    console = Console(width=_WIDTH)
    for title, header, rows, note in tables:
        table = Table(*(Column(_plain(name)) for name in header), box=None, pad_edge=False)
        for row in rows:
            table.add_row(*map(_plain, row))
        if title:
            console.print(_plain(title), style="bold")
        console.print(table)
        if note:
            console.print(_plain(note), soft_wrap=True)
        console.print()


def _plain(text: str) -> Text:
    return Text(printable(text))
