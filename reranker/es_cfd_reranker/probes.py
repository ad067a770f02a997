"""Queries that tell whether a word occurs in counterfactual text, and whether it is wished."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from es_cfd_reranker.clauses import FUZZY_OPTIONS
from es_cfd_reranker.limits import count_terms, expansions
from es_cfd_reranker.schema import Field, Json, Passages
from es_cfd_reranker.tree import Text, all_of, any_of, pick
from es_cfd_reranker.words import Unit, Word

_MATCHING = FUZZY_OPTIONS | {"analyzer", "auto_generate_synonyms_phrase_query"}
_OF_SCORE_OR_EMPTY_QUERY = ("boost", "zero_terms_query", "fields", "type", "tie_breaker")
_FUZZY_WORD = re.compile(r"(?!(?:AND|OR|NOT)~)\w+~[12]?")
_OF_FUZZY_WORD = ("analyzer", "fuzzy_prefix_length", "fuzzy_transpositions")


@dataclass(slots=True)
class Probe:
    """What counts as one word. `on(field)` matches where that field holds it."""

    label: str
    on: Callable[[str], Json]
    leaves: int = 1
    term: str | None = None  # set if it is just this term


def term_query(term: str, options: Json, field: str) -> Json:
    """One token, matched as a `match` with these options would match it."""
    if "fuzziness" not in options:
        return {"term": {field: {"value": term}}}
    return {
        "match": {field: {"query": term, "analyzer": "keyword", **pick(options, FUZZY_OPTIONS)}}
    }


def prefix_query(term: str, field: str) -> Json:
    return {"prefix": {field: {"value": term}}}


def is_prefix(unit: Unit, clause: Text) -> bool:
    return clause.kind == "match_bool_prefix" and unit.ends_query


def _unscored(options: Json) -> Json:
    # One clause, however many terms a fuzzy word stands for.
    return options | {"fuzzy_rewrite": "constant_score"} if "fuzziness" in options else options


def unit_probes(unit: Unit, clause: Text) -> list[Probe]:
    term, first = unit.term, unit.words[0]
    if is_prefix(unit, clause) and term is not None and first.terms == (term,):
        return [Probe(first.label, partial(prefix_query, term))]
    return [_word_probe(word, _unscored(clause.options)) for word in unit.words]


def _word_probe(word: Word, options: Json) -> Probe:
    if len(word.terms) == 1:
        plain = None if "fuzziness" in options else word.terms[0]
        return Probe(word.label, partial(term_query, word.terms[0], options), 1, plain)

    def on(field: str) -> Json:
        if word.text is None:
            return all_of([term_query(term, options, field) for term in word.terms])
        text = {"query": word.text, "operator": "and", **pick(options, _MATCHING)}
        overlaps = [term_query(term, options, field) for term in word.overlaps]
        return any_of([{"match": {field: text}}, *overlaps])

    return Probe(word.label, on, max(len(word.terms), word.size) + len(word.overlaps))


def clause_probe(clause: Text, *, any_word: bool = False) -> Probe:
    """The clause itself as one word. With `any_word`, one of its words is enough."""
    dropped = _OF_SCORE_OR_EMPTY_QUERY + (("operator", "minimum_should_match") if any_word else ())
    options = {key: value for key, value in clause.options.items() if key not in dropped}
    kind, leaves = clause.kind, count_terms(clause.text)
    if kind.endswith("query_string"):
        return _pattern_probe(kind, clause.text, options)
    if kind in ("multi_match", "combined_fields"):
        kind = "match"
        options.pop("slop", None)
    elif kind == "match_phrase":
        leaves = 1
    elif kind == "match_phrase_prefix":
        leaves = expansions(options)
    body = {"query": clause.text, **_unscored(options)}
    return Probe(clause.text, lambda field: {kind: {field: body}}, leaves)


def _pattern_probe(kind: str, text: str, options: Json) -> Probe:
    body, leaves = {"query": text, **options}, 1
    if kind == "simple_query_string" and _FUZZY_WORD.fullmatch(text):
        # The other syntax reads it alike, and can count it as one clause.
        kind, body = (
            "query_string",
            {"query": text, "fuzziness": 2, **pick(options, _OF_FUZZY_WORD)},
        )
    if kind == "query_string":
        body["fuzzy_rewrite"] = "constant_score"
    elif "~" in text:
        leaves = expansions(options, "fuzzy_max_expansions")
    return Probe(text, lambda field: {kind: body | {"fields": [field]}}, leaves)


def joined(probes: Sequence[Probe], *, needs_all: bool = False) -> Probe:
    """Several words as one, which occurs where any of them does, or all."""
    if len(probes) == 1:
        return probes[0]
    # `terms` counts as one clause, however many it holds.
    terms = [] if needs_all else list({p.term: None for p in probes if p.term is not None})
    others = [probe for probe in probes if needs_all or probe.term is None]

    def on(field: str) -> Json:
        queries = [probe.on(field) for probe in others]
        if needs_all:
            return all_of(queries)
        return any_of([{"terms": {field: terms}}, *queries] if terms else queries)

    label = " ".join(dict.fromkeys(probe.label for probe in probes))
    return Probe(label, on, bool(terms) + sum(probe.leaves for probe in others))


def _in_tags(passages: Passages, query: Json) -> Json:
    return {"nested": {"path": passages.path, "query": query, "ignore_unmapped": True}}


def occurs(probe: Probe, passages: Passages) -> Json:
    return _in_tags(passages, probe.on(passages.counterfactual))


def wished_in(probe: Probe, passages: Passages) -> Json:
    test = {"filter": probe.on(passages.counterfactual), "must_not": probe.on(passages.factual)}
    return _in_tags(passages, {"bool": test})


def wished(searched: Sequence[tuple[Field, Probe]]) -> tuple[Json, int]:
    """Where a word is wished in a field and stated in none of the others, and that test's size."""
    if len(searched) == 1:
        found, probe = searched[0]
        if found.passages:
            return wished_in(probe, found.passages), 2 * probe.leaves
    wishes, statements = [], []
    for found, probe in searched:
        statement = probe.on(found.name)
        if found.passages:
            wishes.append(wished_in(probe, found.passages))
            statement = {"bool": {"filter": statement, "must_not": wishes[-1]}}
        statements.append(statement)
    leaves = sum(probe.leaves * (5 if found.passages else 1) for found, probe in searched)
    return {"bool": {"filter": any_of(wishes), "must_not": statements}}, leaves
