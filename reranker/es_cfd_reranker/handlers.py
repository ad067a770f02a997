"""What the rewrite does with each kind of clause. Any other passes through unchanged."""

from collections.abc import Callable
from typing import Any

from es_cfd_reranker.clauses import read_combined_fields, read_match, read_multi_match
from es_cfd_reranker.query_string import read_query_string
from es_cfd_reranker.simple_query_string import read_simple_query_string
from es_cfd_reranker.tree import Node, Scope

Reader = Callable[[str, Any, Scope], Node | None]

# A text clause has a function that takes it apart. Any other has the keys of its scoring
# children; its filters and negatives are not among them.
HANDLERS: dict[str, Reader | tuple[str, ...]] = {
    "match": read_match,
    "match_bool_prefix": read_match,
    "match_phrase": read_match,
    "match_phrase_prefix": read_match,
    "multi_match": read_multi_match,
    "combined_fields": read_combined_fields,
    "query_string": read_query_string,
    "simple_query_string": read_simple_query_string,
    "bool": ("must", "should"),
    "dis_max": ("queries",),
    "boosting": ("positive",),
    "function_score": ("query",),
    "script_score": ("query",),
    "nested": ("query",),
    "has_child": ("query",),
    "has_parent": ("query",),
    "pinned": ("organic",),
    "rule": ("organic",),
    "hybrid": ("queries",),
    "wrapper": ("query",),
}
# The clauses whose children match other documents than they do, with the keys that say which.
JOINS = {"nested": "path", "has_child": "type", "has_parent": "parent_type"}
