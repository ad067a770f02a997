"""A search body in, a search body out. Nothing here talks to a cluster."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from es_cfd_reranker.highlights import keep_highlights
from es_cfd_reranker.limits import MAX_DEPTH, MAX_LEAVES, TooLargeError, measure
from es_cfd_reranker.options import DEFAULT_MODE, DEFAULT_WEIGHT, RewriteError, check_options
from es_cfd_reranker.schema import Json, Schema
from es_cfd_reranker.tree import Analyses, any_of
from es_cfd_reranker.walking import Walk
from es_cfd_reranker.words import AnalysisKey

# The most levels that demoting a `match` or `multi_match` puts below it.
_ADDED_DEPTH = 18
# What a query may still gain when it seems past the limit already: either the engine allows
# more than the least, or many of its words are stop words.
_SPARE_LEAVES = 64
_TOO_LARGE = "the query is too close to the engine's limits on clauses or depth"


@dataclass(frozen=True)
class Rewrite:
    """The body to send, and what was done to it. It shares untouched parts with the input."""

    body: Json
    # Why the body is the one that came in; None if it was rewritten.
    reason: str | None = None
    # Clauses that were left alone or demoted less finely than usual, and why.
    notes: tuple[str, ...] = ()
    # Each word with a query for the hits where it is wished (in mode only: where it occurs).
    words: tuple[tuple[str, Json], ...] = ()
    # Analyses to look up before calling again. Without them the body is safe but coarser.
    missing: tuple[AnalysisKey, ...] = ()

    @property
    def rewritten(self) -> bool:
        return self.reason is None


def rewrite(
    body: Mapping[str, Any],
    schemas: Sequence[Schema],
    analyses: Analyses,
    *,
    mode: str = DEFAULT_MODE,
    weight: float = DEFAULT_WEIGHT,
) -> Rewrite:
    """Apply the ranking rules to a search over indices with these schemas."""
    check_options(mode, weight)
    if not isinstance(body, Mapping):
        raise RewriteError('A search body must be a JSON object, such as {"query": {...}}.')
    body = dict(body)
    if mode == "off":
        return Rewrite(body, "the mode is off")
    if not any(schema.tagged for schema in schemas):
        return Rewrite(body, "the index is not set up for tags")
    try:
        return _within_limits(body, schemas, analyses, mode, weight)
    except RecursionError:
        raise RewriteError("The search body nests too deeply. Flatten it.") from None


def _within_limits(
    body: Json, schemas: Sequence[Schema], analyses: Analyses, mode: str, weight: float
) -> Rewrite:
    originals = _scored_queries(body)
    for per_word in (False,) if mode == "only" else (True, False):
        leaves, depth = _size(originals, schemas, expanded=per_word)
        if depth > MAX_DEPTH:
            break
        room = MAX_LEAVES - leaves if per_word or leaves <= MAX_LEAVES else _SPARE_LEAVES
        walk = Walk(schemas, analyses, mode, weight, per_word, room)
        try:
            rewritten = _map_queries(body, walk.query, rescorers=mode != "only")
        except TooLargeError:
            if per_word:
                continue
            return Rewrite(body, _TOO_LARGE, missing=tuple(walk.missing))
        notes, missing = tuple(walk.notes), tuple(walk.missing)
        if not walk.found:
            return Rewrite(body, _why_not(body, notes), notes, missing=missing)
        if mode == "only":
            rewritten = _keep_only(rewritten, any_of([test for _, test in walk.found]))
        may_be_deep = walk.unbounded or mode == "only" or depth + _ADDED_DEPTH > MAX_DEPTH
        if may_be_deep and _size(_scored_queries(rewritten), schemas)[1] > MAX_DEPTH:
            continue
        if not per_word and mode != "only":
            notes += ("the query is large, so each of its clauses counts as one word",)
        if unrescored := _scored_queries(body, rescorers=False):
            rewritten = keep_highlights(rewritten, unrescored)
        return Rewrite(rewritten, None, notes, tuple(walk.found), missing)
    return Rewrite(body, _TOO_LARGE)


def _why_not(body: Json, notes: Sequence[str]) -> str:
    if notes:
        return notes[0]
    if "query" not in body and "retriever" not in body:
        return "the search has no query"
    return "no scoring text clause has a word for a tagged field"


def _size(
    queries: Sequence[Any], schemas: Sequence[Schema], *, expanded: bool = False
) -> tuple[int, int]:
    sizes = [[measure(query, s, expanded=expanded) for query in queries] for s in schemas]
    leaves = max(sum(count for count, _ in per_schema) for per_schema in sizes)
    return leaves, max((depth for _, depth in sizes[0]), default=0)


def _keep_only(body: Json, test: Json) -> Any:
    return _map_queries(
        body, lambda query: {"bool": {"must": query, "filter": test}}, rescorers=False
    )


def _scored_queries(body: Json, *, rescorers: bool = True) -> list[Any]:
    queries: list[Any] = []

    def collect(query: Any) -> Any:
        queries.append(query)
        return query

    _map_queries(body, collect, rescorers=rescorers)
    return queries


def _map_queries(node: Any, change: Callable[[Any], Any], *, rescorers: bool) -> Any:
    """A search body, or a retriever's options, with each outermost scored query changed."""
    if not isinstance(node, dict):
        return node
    changed = dict(node)
    if isinstance(query := node.get("query"), dict):
        hybrid = query.get("hybrid")
        if isinstance(hybrid, dict) and isinstance(hybrid.get("queries"), list):
            # It must stay outermost.
            queries = [change(part) for part in hybrid["queries"]]
            changed["query"] = query | {"hybrid": hybrid | {"queries": queries}}
        else:
            changed["query"] = change(query)
    for key in ("retriever", "retrievers"):
        if key in node:
            changed[key] = _map_retriever(node[key], change, rescorers)
    if rescorers and "rescore" in node:
        changed["rescore"] = _map_rescorer(node["rescore"], change)
    return changed


def _map_retriever(node: Any, change: Callable[[Any], Any], rescorers: bool) -> Any:
    if isinstance(node, list):
        return [_map_retriever(part, change, rescorers) for part in node]
    if not isinstance(node, dict):
        return node
    if "retriever" in node:  # a child with its weight
        return node | {"retriever": _map_retriever(node["retriever"], change, rescorers)}
    return {kind: _map_queries(body, change, rescorers=rescorers) for kind, body in node.items()}


def _map_rescorer(node: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(node, list):
        return [_map_rescorer(part, change) for part in node]
    options = node.get("query") if isinstance(node, dict) else None
    if not isinstance(options, dict) or "rescore_query" not in options:
        return node
    return node | {"query": options | {"rescore_query": change(options["rescore_query"])}}
