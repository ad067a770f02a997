"""Keep highlights as they would be without the rewrite."""

from collections.abc import Sequence
from typing import Any

from es_cfd_reranker.schema import TAGS_KEY, Json
from es_cfd_reranker.tree import any_of

_NOTHING = {"highlight_query": {"match_none": {}}, "no_match_size": 0}


def keep_highlights(request: Any, originals: Sequence[Any]) -> Any:
    """A search body or `inner_hits` whose highlights follow the queries as they were sent."""
    if isinstance(request, list):
        return [keep_highlights(part, originals) for part in request]
    if not isinstance(request, dict):
        return request
    kept = dict(request)
    if isinstance(highlight := request.get("highlight"), dict):
        query = any_of([_anonymous(original) for original in originals])
        kept["highlight"] = _without_our_fields({"highlight_query": query} | highlight)
    for key in ("collapse", "inner_hits", "top_hits"):
        if key in request:
            kept[key] = keep_highlights(request[key], originals)
    for key in ("aggs", "aggregations"):
        if isinstance(named := request.get(key), dict):
            kept[key] = {name: keep_highlights(agg, originals) for name, agg in named.items()}
    return kept


def _without_our_fields(highlight: Json) -> Json:
    """A field pattern takes in the stored passages. A later entry for them overrides it."""
    fields = highlight.get("fields")
    entries = fields if isinstance(fields, list) else [fields]
    names = [name for entry in entries if isinstance(entry, dict) for name in entry]
    if not any("*" in name for name in names) or any(TAGS_KEY in n.split(".") for n in names):
        return highlight
    ours = {f"{TAGS_KEY}.*": _NOTHING, f"*.{TAGS_KEY}.*": _NOTHING}
    if isinstance(fields, dict):
        return highlight | {"fields": fields | ours}
    return highlight | {"fields": [*entries, *({name: entry} for name, entry in ours.items())]}


def _anonymous(query: Any) -> Any:
    """A copy without names and inner hits, which may occur only once in a search."""
    if isinstance(query, list):
        return [_anonymous(part) for part in query]
    if not isinstance(query, dict):
        return query
    repeated = ("_name", "inner_hits") if "query" in query else ("_name",)
    return {key: _anonymous(value) for key, value in query.items() if key not in repeated}
