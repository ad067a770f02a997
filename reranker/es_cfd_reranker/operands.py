"""Build the parts of a query string: its words, phrases and patterns, each over some fields."""

from dataclasses import dataclass

from es_cfd_reranker.clauses import (
    MULTI_MATCH_TYPES,
    Boosts,
    across_fields,
    field_list,
    tagged_fields,
)
from es_cfd_reranker.schema import Json
from es_cfd_reranker.tree import Group, Node, Scope, Text, UnreadableError, pick

MAX_PARENTHESES = 20
_MATCH_OPTIONS = ("analyzer", "lenient", "auto_generate_synonyms_phrase_query")
_OF_WHOLE_STRING = ("boost", "minimum_should_match", "default_field")


@dataclass
class Operands:
    """Each method gives None where the engine drops the operand, as it does a stop word."""

    kind: str
    options: Json
    type: str
    scope: Scope

    def __post_init__(self) -> None:
        if self.type not in MULTI_MATCH_TYPES:
            raise UnreadableError(f"its type {self.type!r} is unknown")
        self.operator = self.options.get("default_operator", "or").lower()
        self._tie_breaker = self.options.get("tie_breaker", MULTI_MATCH_TYPES[self.type][1])
        self._shared = pick(self.options, _MATCH_OPTIONS) | {"tie_breaker": self._tie_breaker}

    def allow_any_field(self) -> None:
        """Words are about to be tried on fields that hold numbers and dates too."""
        self.options["lenient"] = self._shared["lenient"] = True

    def words(self, text: str, fields: Boosts, negated: bool) -> Node | None:
        options = self._shared | {"type": self.type, "operator": self.operator}
        if self.type.startswith("phrase") and "phrase_slop" in self.options:
            options["slop"] = self.options["phrase_slop"]
        return self._analyzed(text, fields, options, negated)

    def phrase(self, text: str, slop: int | None, fields: Boosts, negated: bool) -> Node | None:
        slop = self.options.get("phrase_slop", 0) if slop is None else slop
        options = self._shared | {"type": "phrase", "slop": slop}
        if self.kind == "simple_query_string":
            options["tie_breaker"] = 0.0  # Its words add up over fields, but its phrases don't.
        if "quote_analyzer" in self.options:
            options["analyzer"] = self.options["quote_analyzer"]
        suffix = self.options.get("quote_field_suffix", "")
        known = self.scope.schema.fields
        fields = {(n + suffix if n + suffix in known else n): boost for n, boost in fields.items()}
        return self._analyzed(text, fields, options, negated)

    def pattern(self, source: str, fields: Boosts, negated: bool) -> Node:
        """A prefix, wildcard, regular expression or fuzzy word, which the engine reads itself."""
        tagged = {} if negated else {f.name: f for f in tagged_fields(fields, self.scope)}
        if not tagged:
            return self.untouched(source, fields)
        parts = [
            Text(self.kind, [tagged[name]], source, self._own_options({name: boost}))
            if name in tagged
            else self.untouched(source, {name: boost})
            for name, boost in fields.items()
        ]
        return Group("dis_max", {"queries": parts}, {"tie_breaker": self._tie_breaker})

    def untouched(self, source: str, fields: Boosts) -> Json:
        if not fields:
            return {"match_none": {}}
        return {self.kind: {"query": source, **self._own_options(fields)}}

    def _own_options(self, fields: Boosts) -> Json:
        kept = {key: value for key, value in self.options.items() if key not in _OF_WHOLE_STRING}
        return kept | {"fields": field_list(fields)}

    def _analyzed(self, text: str, fields: Boosts, options: Json, negated: bool) -> Node | None:
        if not fields:
            return {"match_none": {}}
        if self.scope.per_word and self._has_no_words(text, fields, options.get("analyzer")):
            return None
        if negated:
            return {"multi_match": {"query": text, **options, "fields": field_list(fields)}}
        return across_fields(text, fields, options, self.scope)

    def _has_no_words(self, text: str, fields: Boosts, analyzer: str | None) -> bool:
        known = [found for name in fields for found in self.scope.schema.matching(name)]
        if not known or any(found.analyzer is None for found in known):
            return False
        return all(self.scope.analysis(found, text, analyzer) == () for found in known)


def boosted(node: Node, boost: object) -> Node:
    return node if boost is None else Group("dis_max", {"queries": [node]}, {"boost": boost})


def finish(node: Node | None, options: Json) -> Node | None:
    """Apply the options of the whole string, which the engine does to its outermost `bool`."""
    if node is None:
        return None
    if "minimum_should_match" in options and (
        isinstance(node, Group | Text) and node.kind in ("bool", "match", "multi_match")
    ):
        node.options = node.options | pick(options, ["minimum_should_match"])
    return boosted(node, options.get("boost"))
