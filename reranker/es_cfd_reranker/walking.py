"""Walk a query, and hand each of its scoring text clauses over to be demoted."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from es_cfd_reranker.demotion import Demotion
from es_cfd_reranker.handlers import HANDLERS, JOINS, Reader
from es_cfd_reranker.highlights import keep_highlights
from es_cfd_reranker.limits import measure
from es_cfd_reranker.schema import Json, Schema
from es_cfd_reranker.tree import Analyses, Scope, UnreadableError, texts_of
from es_cfd_reranker.words import AnalysisKey


@dataclass(slots=True)
class Walk:
    """One attempt at a rewrite. Whatever it leaves alone, it returns as the same object."""

    schemas: Sequence[Schema]
    analyses: Analyses
    mode: str
    weight: float
    per_word: bool
    room: int
    found: list[tuple[str, Json]] = field(default_factory=list)
    missing: dict[AnalysisKey, None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    # Whether some clause became deeper than a fixed number of levels.
    unbounded: bool = False

    def query(self, query: Any, holder: str = "") -> Any:
        if isinstance(query, list):
            parts = [self.query(part, holder) for part in query]
            return (
                query if all(new is old for new, old in zip(parts, query, strict=True)) else parts
            )
        if not isinstance(query, dict) or len(query) != 1:
            return query
        ((kind, body),) = query.items()
        handler = HANDLERS.get(kind)
        if handler is None or not isinstance(body, dict):
            return query
        if kind == "wrapper":
            return self._wrapped(query, holder)
        if isinstance(handler, tuple):
            rewritten = self._compound(kind, body, handler, holder)
            return query if rewritten is body else {kind: rewritten}
        return self._text_clause(kind, body, handler, holder) or query

    def _compound(self, kind: str, body: Json, keys: tuple[str, ...], holder: str) -> Json:
        first = len(self.found)
        if kind == "nested":
            holder = str(body.get("path"))
        children = {key: self.query(body[key], holder) for key in keys if key in body}
        changed = {key: child for key, child in children.items() if child is not body[key]}
        if kind in JOINS:
            join = {JOINS[kind]: body.get(JOINS[kind]), "ignore_unmapped": True}
            self.found[first:] = [
                (word, {kind: join | {"query": test}}) for word, test in self.found[first:]
            ]
            if changed and "inner_hits" in body:
                changed["inner_hits"] = keep_highlights(body["inner_hits"], [body["query"]])
        return body | changed if changed else body

    def _wrapped(self, query: Json, holder: str) -> Any:
        try:
            inner = json.loads(base64.b64decode(query["wrapper"]["query"]))
        except (KeyError, TypeError, ValueError):
            self.notes["a wrapper query was left alone: it does not hold JSON"] = None
            return query
        self.unbounded = True
        self.room -= measure(inner, self.schemas[0], expanded=self.per_word)[0]
        rewritten = self.query(inner, holder)
        return query if rewritten is inner else rewritten

    def _text_clause(self, kind: str, body: Json, read: Reader, holder: str) -> Json | None:
        body, name = _without_name(kind, body)
        variants: list[tuple[Json, list[str]]] = []
        room = self.room
        for schema in self.schemas:
            if not schema.tagged:
                continue
            scope = Scope(schema, holder, self.analyses, self.missing, self.notes, self.per_word)
            demotion = Demotion(scope, self.mode, self.weight, room)
            variant = self._demoted(kind, body, read, demotion)
            # A shard drops the variants of other indices before it counts clauses.
            self.room = min(self.room, demotion.room)
            if len(self.schemas) == 1:
                self.found += demotion.found
            else:
                self.found += [(w, _within(schema.indices, test)) for w, test in demotion.found]
            if variant is None:
                continue
            if alike := next((indices for other, indices in variants if other == variant), None):
                alike += schema.indices
            else:
                variants.append((variant, list(schema.indices)))
        if not variants:
            return None
        rewritten = self._by_index(variants, {kind: body})
        return rewritten if name is None else {"bool": {"must": rewritten, "_name": name}}

    def _demoted(self, kind: str, body: Json, read: Reader, demotion: Demotion) -> Json | None:
        scope, original = demotion.scope, {kind: body}
        try:
            node = read(kind, body, scope)
        except UnreadableError as error:
            self.notes[f"a {kind} clause was left alone: {error}"] = None
            return None
        if node is None or not texts_of(node):
            return None
        if self.mode == "only":
            demotion.find_occurrences(node)
            return None
        if not self.per_word:
            return demotion.whole(node, original)
        self.unbounded |= not scope.certain
        return demotion.per_word(node, original)

    def _by_index(self, variants: list[tuple[Json, list[str]]], original: Json) -> Json:
        """Each index gets the clause made for its own mapping, and the others the one as sent."""
        covered = [index for _, indices in variants for index in indices]
        if len(variants) == 1 and len(covered) == sum(len(s.indices) for s in self.schemas):
            return variants[0][0]
        others = {"bool": {"must": original, "must_not": {"terms": {"_index": covered}}}}
        return {"bool": {"should": [*(_within(names, v) for v, names in variants), others]}}


def _within(indices: Sequence[str], query: Json) -> Json:
    return {"bool": {"must": query, "filter": {"terms": {"_index": list(indices)}}}}


def _without_name(kind: str, body: Json) -> tuple[Json, Any]:
    """A name may occur only once in a query, so it moves to the clause that replaces this one."""
    if kind.startswith("match") and len(body) == 1:
        ((field_name, options),) = body.items()
        if not isinstance(options, dict):
            return {field_name: {"query": options}}, None
        options, name = _without_name("", options)
        return {field_name: options}, name
    return {key: value for key, value in body.items() if key != "_name"}, body.get("_name")
