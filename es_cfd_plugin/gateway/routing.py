"""Which of the engine's endpoints a request is for."""

from dataclasses import dataclass
from urllib.parse import unquote

_READ = ("GET", "POST")
_WRITE = ("PUT", "POST")
# By the path after the index, with * for an id. True: the path must name an index.
_ENDPOINTS: dict[tuple[str, ...], list[tuple[tuple[str, ...], str, bool]]] = {
    ("_search",): [(_READ, "search", False)],
    ("_async_search",): [(("POST",), "async_search", False)],
    ("_plugins", "_asynchronous_search"): [(("POST",), "async_search", False)],
    ("_search", "template"): [(_READ, "search_template", False)],
    ("_msearch",): [(_READ, "msearch", False)],
    ("_msearch", "template"): [(_READ, "msearch_template", False)],
    ("_rank_eval",): [(_READ, "rank_eval", False)],
    ("_explain", "*"): [(_READ, "explain", True)],
    ("_search", "scroll"): [((*_READ, "DELETE"), "next_results", False)],
    ("_search", "scroll", "*"): [((*_READ, "DELETE"), "next_results", False)],
    ("_async_search", "*"): [(("GET", "DELETE"), "next_results", False)],
    ("_async_search", "status", "*"): [(("GET",), "next_results", False)],
    ("_plugins", "_asynchronous_search", "*"): [(("GET", "DELETE"), "next_results", False)],
    ("_mget",): [(_READ, "mget", False)],
    ("_source", "*"): [(("GET",), "get_source", True)],
    ("_doc",): [(("POST",), "index", True)],
    ("_doc", "*"): [
        (_WRITE, "index", True),
        (("GET",), "get", True),
        (("DELETE",), "delete", True),
    ],
    ("_create", "*"): [(_WRITE, "index", True)],
    ("_update", "*"): [(("POST",), "update", True)],
    ("_bulk",): [(_WRITE, "bulk", False)],
}
# Besides the creation and removal of an index, what may change the set-up behind a name.
_CHANGES_NAMES = frozenset(
    {"_mapping", "_mappings", "_settings", "_alias", "_aliases", "_rollover", "_data_stream"}
    | {"_open", "_close", "_restore", "_clone", "_shrink", "_split"}
)


@dataclass(slots=True)
class Route:
    name: str
    index: str | None = None


def route_of(method: str, raw_path: str) -> Route:
    parts = [part for part in raw_path.split("/") if part]
    index = None
    if parts and (parts[0] == "_all" or not parts[0].startswith("_")):
        index = unquote(parts.pop(0))
    entries = _ENDPOINTS.get(tuple(parts)) or _ENDPOINTS.get((*parts[:-1], "*"), [])
    for methods, name, needs_index in entries:
        if method in methods and (index or not needs_index):
            return Route(name, index)
    if method not in ("GET", "HEAD") and (not parts or _CHANGES_NAMES.intersection(parts)):
        return Route("manage_index", index)
    return Route("other", index)
