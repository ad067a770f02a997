"""The engine's limits on a query's size, and how close a query comes to them."""

import re
from typing import Any

from es_cfd_reranker.schema import Schema
from es_cfd_reranker.segmenting import JAPANESE

# The least that any engine allows by default.
MAX_LEAVES = 1024
MAX_DEPTH = 30
DEFAULT_EXPANSIONS = 50

_TERM = re.compile(rf"{JAPANESE.pattern}|(?:(?!{JAPANESE.pattern})\w)+")
_OVER_FIELDS = frozenset({"multi_match", "combined_fields", "query_string", "simple_query_string"})
_ONE_FIELD = frozenset({"match", "match_bool_prefix"})
_CHILD_KEYS = (
    *("must", "should", "filter", "must_not", "queries", "query"),
    *("positive", "negative", "organic"),
)


class TooLargeError(Exception):
    """A rewrite would come past a limit of the engine."""


def count_terms(text: Any) -> int:
    text = str(text)
    return max(1, len(re.findall(r"\w+", text) if text.isascii() else _TERM.findall(text)))


def expansions(options: dict[str, Any], key: str = "max_expansions") -> int:
    given = str(options.get(key, ""))
    return int(given) if re.fullmatch(r"[0-9]{1,9}", given) else DEFAULT_EXPANSIONS


def measure(query: Any, schema: Schema, *, expanded: bool, level: int = 1) -> tuple[int, int]:
    """About how many leaves a query has, and how deep it nests.

    With `expanded`, a fuzzy word counts as all the terms that it may stand for.
    """
    if not isinstance(query, dict) or len(query) != 1 or level > MAX_DEPTH:
        return 1, level
    ((kind, body),) = query.items()
    if not isinstance(body, dict):
        return 1, level
    if kind in _ONE_FIELD or kind in _OVER_FIELDS:
        return _text_leaves(kind, body, schema, expanded), level
    children: list[Any] = []
    for key in _CHILD_KEYS:
        if (child := body.get(key)) is not None:
            children += child if isinstance(child, list) else [child]
    leaves, depth = 0, level
    for child in children:
        below = measure(child, schema, expanded=expanded, level=level + 1)
        leaves, depth = leaves + below[0], max(depth, below[1])
    if expanded and kind in ("fuzzy", "match_phrase_prefix"):
        leaves = DEFAULT_EXPANSIONS
    return max(leaves, 1), depth


def _text_leaves(kind: str, body: dict[str, Any], schema: Schema, expanded: bool) -> int:
    fields = 1
    if kind in _ONE_FIELD:
        options = next(iter(body.values()), "")
        body = options if isinstance(options, dict) else {"query": options}
    else:
        names = body.get("fields") or body.get("default_field") or schema.default_fields
        names = names if isinstance(names, list | tuple) else [names]
        patterns = [str(name).partition("^")[0] for name in names]
        fields = sum(len(schema.matching(pattern, with_ours=True)) for pattern in patterns)
    text = str(body.get("query", ""))
    leaves = count_terms(text)
    # In a query string, `fuzziness` is only for words with a ~.
    if expanded and "fuzziness" in body and kind != "query_string":
        leaves *= expansions(body)
    elif expanded:
        leaves += text.count("~") * expansions(body, "fuzzy_max_expansions")
        leaves += (body.get("type") == "phrase_prefix") * expansions(body)
    return leaves * max(fields, 1)
