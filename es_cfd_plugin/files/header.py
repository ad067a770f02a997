"""Finding a table's header, and naming its columns."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from es_cfd_plugin.files.rows import ReadOptions

# The header must be among this many rows at the top.
HEAD_ROWS = 50


def spelling_key(name: str) -> str:
    """What stays the same when a name's case or spacing changes."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").casefold().split())


def count_named(cells: Sequence[str], options: ReadOptions) -> int:
    """How many of the columns that the user named this row holds."""
    keys = {spelling_key(cell) for cell in cells if len(cell) < 200}
    return sum(spelling_key(name) in keys for name in options.named)


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> int | None:
    """The position of the header, below any title or notes. None if every row is empty."""
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    if not any(filled):
        return None
    usual = Counter(count for count in filled if count).most_common(1)[0][0]
    candidates = [position for position, count in enumerate(filled) if count]

    def rank(position: int) -> tuple[int, bool, int]:
        # A title fills fewer cells than the rows of the table do.
        is_wide = filled[position] >= usual or filled[position] > max(usual * 2 / 3, 1)
        has_index_column = not rows[position][0].strip() and filled[position] == usual - 1
        return count_named(rows[position], options), is_wide or has_index_column, -position

    best = max(candidates, key=rank)
    topmost = max(candidates, key=lambda position: rank(position)[1:])
    return topmost if topmost < best and _holds_values(rows[best], rows, options) else best


def _holds_values(row: Sequence[str], rows: Sequence[Sequence[str]], options: ReadOptions) -> bool:
    """Whether a row has a field's name only by chance, as a column of types may hold "text"."""
    named = [(at, cell) for at, cell in enumerate(row) if count_named([cell], options)]
    alike = [other for other in rows if len(other) == len(row) and other[1:] != row[1:]]
    repeats = any(other[at] == cell for at, cell in named for other in alike)
    return repeats or any(cell.strip().isdigit() for cell in row)


def column_names(header: Sequence[str], options: ReadOptions) -> list[str]:
    """Distinct names, spelt as the user or an earlier file spelt them."""
    written = [" ".join(cell.split()) for cell in header]
    known = [*options.named, *options.spellings]
    spellings = {spelling_key(name): name for name in reversed(known) if name not in written}
    exact = {*options.named, *options.spellings}
    names: dict[str, None] = {}
    for position, name in enumerate(written, 1):
        name = name or f"column_{position}"
        if name not in options.named:
            wanted = spellings.get(spelling_key(name), name)
            name = wanted if wanted in options.named or name not in exact else name
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)
