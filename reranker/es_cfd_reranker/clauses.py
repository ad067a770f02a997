"""Take the `match` family apart by field, as the engine does."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from es_cfd_reranker.schema import TEXT_TYPES, Field, Json
from es_cfd_reranker.tree import Group, Node, Scope, Text, UnreadableError, pick

FUZZY_OPTIONS = frozenset(
    {"fuzziness", "prefix_length", "max_expansions", "fuzzy_transpositions", "fuzzy_rewrite"}
)
_COUNTING = frozenset({"operator", "minimum_should_match"})
_ANALYSIS = frozenset({"zero_terms_query", "auto_generate_synonyms_phrase_query"})
_OPTIONS = {
    "match": FUZZY_OPTIONS | _COUNTING | _ANALYSIS | {"analyzer", "lenient"},
    "match_bool_prefix": FUZZY_OPTIONS | _COUNTING | {"analyzer"},
    "match_phrase": frozenset({"analyzer", "slop", "zero_terms_query"}),
    "match_phrase_prefix": frozenset({"analyzer", "slop", "zero_terms_query", "max_expansions"}),
    "combined_fields": _COUNTING | _ANALYSIS | {"fields"},
}
_OPTIONS["multi_match"] = _OPTIONS["match"] | {"fields", "type", "tie_breaker", "slop"}
# By type of multi_match: its clause on each field, and its default tie-breaker.
MULTI_MATCH_TYPES = {
    "best_fields": ("match", 0.0),
    "most_fields": ("match", 1.0),
    "cross_fields": ("match", 0.0),
    "phrase": ("match_phrase", 0.0),
    "phrase_prefix": ("match_phrase_prefix", 0.0),
    "bool_prefix": ("match_bool_prefix", 1.0),
}

Boosts = dict[str, float]


def read_options(body: Any, known: frozenset[str]) -> tuple[str, Json]:
    """A clause's text and its other options. Whatever looks wrong is for the engine to judge."""
    if not isinstance(body, dict) or not isinstance(body.get("query"), str | int | float):
        raise UnreadableError("it has no query text")
    options = dict(body)
    query = options.pop("query")
    if unknown := options.keys() - known - {"boost"}:
        raise UnreadableError(f"its option {min(map(str, unknown))!r} is unknown")
    for key, value in options.items():
        named = key.endswith(("analyzer", "operator", "type", "field", "suffix"))
        if key != "fields" and not isinstance(value, str if named else str | int | float):
            raise UnreadableError(f"its option {key!r} has the wrong type")
        if key.endswith("operator") and value.lower() not in ("and", "or"):
            raise UnreadableError(f"its {key} is neither and nor or")
    return query if isinstance(query, str) else json.dumps(query), options


def read_match(kind: str, body: Any, scope: Scope) -> Node | None:
    if not isinstance(body, dict) or len(body) != 1:
        raise UnreadableError("it must name one field")
    ((name, options),) = body.items()
    found = scope.schema.fields.get(name)
    if found is None or not scope.is_tagged(found):
        return None
    long_form = options if isinstance(options, dict) else {"query": options}
    return Text(kind, [found], *read_options(long_form, _OPTIONS[kind]))


def read_multi_match(kind: str, body: Any, scope: Scope) -> Node | None:
    text, options = read_options(body, _OPTIONS[kind])
    boosts = resolve_fields(options, scope)
    return across_fields(text, boosts, options, scope) if tagged_fields(boosts, scope) else None


def read_combined_fields(kind: str, body: Any, scope: Scope) -> Node | None:
    text, options = read_options(body, _OPTIONS[kind])
    if not options.get("fields"):
        raise UnreadableError("it names no fields")
    boosts = resolve_fields(dict(options), scope)
    fields = _tagged_first(boosts, scope)
    return Text(kind, fields, text, options) if tagged_fields(boosts, scope) else None


def resolve_fields(options: Json, scope: Scope) -> Boosts:
    """Take `fields` out of the options, as concrete names with their boosts."""
    given = options.pop("fields", None)
    if not given:
        scope.certain = False
        given = list(scope.schema.default_fields)
    given = [given] if isinstance(given, str) else given
    if not isinstance(given, list) or not all(isinstance(entry, str) for entry in given):
        raise UnreadableError("its fields are not names")
    try:
        patterns = {name: float(boost or 1) for name, _, boost in (f.partition("^") for f in given)}
    except ValueError:
        raise UnreadableError("a field's boost is not a number") from None
    if "*" in patterns:
        options.setdefault("lenient", True)
    return expand_patterns(patterns, options, scope)


def expand_patterns(patterns: Mapping[str, float], options: Json, scope: Scope) -> Boosts:
    # A field of another nested object can't match, but it does count in blended statistics.
    blended = options.get("type") == "cross_fields"
    boosts: Boosts = {}
    for pattern, boost in patterns.items():
        names = [pattern]
        if "*" in pattern:
            scope.certain = False
            found = scope.schema.matching(pattern, with_ours=blended)
            names = [entry.name for entry in found if blended or entry.holder == scope.holder]
        for name in names:
            boosts[name] = boosts.get(name, 1.0) * boost
    return boosts


def tagged_fields(names: Iterable[str], scope: Scope) -> list[Field]:
    fields = scope.schema.fields
    return [fields[name] for name in names if name in fields and scope.is_tagged(fields[name])]


def field_list(boosts: Boosts, names: Iterable[str] | None = None) -> list[str]:
    chosen = boosts if names is None else names
    return [name if boosts[name] == 1 else f"{name}^{boosts[name]}" for name in chosen]


def across_fields(text: str, boosts: Boosts, options: Json, scope: Scope) -> Node:
    """A multi_match as the best of its parts, one for each field or blended group of fields."""
    options = dict(options)
    outer = {"boost": options.pop("boost")} if "boost" in options else {}
    kind, tie_breaker = _type_of(options)
    tie_breaker = options.get("tie_breaker", tie_breaker)
    if kind == "match_bool_prefix" and "zero_terms_query" in options:
        scope.certain = False
    blended = options.get("type") == "cross_fields"
    groups = _analyzer_groups(boosts, options, scope) if blended else [[name] for name in boosts]
    parts: list[Node] = []
    untagged: list[list[str]] = []
    for names in groups:
        tagged = tagged_fields(names, scope)
        if not tagged:
            untagged.append(names)
        elif len(names) > 1:
            blend = options | {"fields": field_list(boosts, names)}
            parts.append(Text("multi_match", _tagged_first(names, scope), text, blend))
        else:
            boost = {} if boosts[names[0]] == 1 else {"boost": boosts[names[0]]}
            parts.append(Text(kind, tagged, text, pick(options, _OPTIONS[kind]) | boost))
    if untagged and tie_breaker == 0:
        untagged = [[name for names in untagged for name in names]]
    for names in untagged:
        parts.append(
            {"multi_match": {"query": text, **options, "fields": field_list(boosts, names)}}
        )
    if len(parts) == 1 and not outer:
        return parts[0]
    return Group("dis_max", {"queries": parts}, {"tie_breaker": tie_breaker, **outer})


def _type_of(options: Json) -> tuple[str, float]:
    name = options.get("type", "best_fields")
    if name not in MULTI_MATCH_TYPES:
        raise UnreadableError(f"its type {name!r} is unknown")
    if "fuzziness" in options and name in ("cross_fields", "phrase", "phrase_prefix"):
        raise UnreadableError(f"the type {name} takes no fuzziness")
    return MULTI_MATCH_TYPES[name]


def _analyzer_groups(boosts: Boosts, options: Json, scope: Scope) -> list[list[str]]:
    groups: dict[tuple[str, str | None], list[str]] = {}
    for name in boosts:
        found = scope.schema.fields.get(name) or scope.schema.tag_fields.get(name)
        if "analyzer" in options:
            key = ("analyzer", options["analyzer"])
        elif found and found.type in TEXT_TYPES and found.analyzer is not None:
            key = ("analyzer", found.analyzer)
        else:
            key = ("field", "keyword" if found and found.type == "keyword" else name)
        groups.setdefault(key, []).append(name)
    if len(groups) > 1:
        scope.certain = False
    return list(groups.values())


def _tagged_first(names: Iterable[str], scope: Scope) -> list[Field]:
    """The fields that can wish for or state a word."""
    fields = [found for name in names for found in scope.schema.matching(name)]
    worded = [f for f in fields if f.type in TEXT_TYPES and f.holder == scope.holder]
    return sorted(worded, key=lambda found: found.passages is None)
