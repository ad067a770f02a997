"""Take a `simple_query_string` apart as Lucene's simple parser does, from left to right."""

import re
from collections.abc import Iterator
from typing import Any

from es_cfd_reranker.clauses import Boosts, read_options, resolve_fields
from es_cfd_reranker.operands import MAX_PARENTHESES, Operands, finish
from es_cfd_reranker.tree import Group, Node, Scope, UnreadableError

_OPTIONS = frozenset(
    {
        *("fields", "default_operator", "minimum_should_match", "flags", "analyzer", "lenient"),
        *("analyze_wildcard", "auto_generate_synonyms_phrase_query", "quote_field_suffix"),
        *("fuzzy_max_expansions", "fuzzy_prefix_length", "fuzzy_transpositions"),
    }
)
# By flag, the characters that it makes operators.
_OPERATORS = {
    **{"AND": "+", "OR": "|", "NOT": "-", "PHRASE": '"', "PRECEDENCE": "()", "PREFIX": "*"},
    **{"ESCAPE": "\\", "WHITESPACE": " \t\n\r", "FUZZY": "~", "NEAR": "", "SLOP": "", "NONE": ""},
}
_ENDS_WORD = frozenset('+|"() \t\n\r')


def read_simple_query_string(kind: str, body: Any, scope: Scope) -> Node | None:
    text, options = read_options(body, _OPTIONS)
    fields = resolve_fields(options, scope)
    scope.certain = False
    if text.strip() == "*":
        return None
    parser = _Parser(Operands(kind, options, "most_fields", scope), fields, _flags(options))
    return finish(parser.query(text, negated=False, depth=0), options)


def _flags(options: dict[str, Any]) -> set[str]:
    flags = set(str(options.get("flags", "ALL")).upper().split("|")) - {""}
    if flags & {"ALL", "-1"}:
        return set(_OPERATORS)
    if not flags <= _OPERATORS.keys():
        raise UnreadableError("its flags are unknown")
    return flags


class _Parser:
    def __init__(self, operands: Operands, fields: Boosts, flags: set[str]) -> None:
        self._operands = operands
        self._fields = fields
        self._special = frozenset("".join(_OPERATORS[flag] for flag in flags))
        self._has_slop = bool(flags & {"NEAR", "SLOP"})

    def query(self, text: str, *, negated: bool, depth: int) -> Node | None:
        if depth > MAX_PARENTHESES:
            raise UnreadableError("its parentheses nest too deeply")
        default = "must" if self._operands.operator == "and" else "should"
        top: Node | None = None
        siblings: list[Node] = []
        previous = occur = None
        position = minuses = 0
        while position < len(text):
            operator = text[position] if text[position] in self._special else ""
            if operator == "-":
                position, minuses = position + 1, minuses + 1
                continue
            is_negated, minuses = minuses % 2 == 1, 0
            if operator in ("+", "|") and occur is None and top is not None:
                occur = "must" if operator == "+" else "should"
            if operator in _ENDS_WORD - {"(", '"'}:
                position += 1
                continue
            start = position
            node, position = self._operand(text, position, negated or is_negated, depth)
            if text[start:position] in ("()", '""'):
                occur = None
            if node is None:
                continue
            if is_negated:
                node = Group("bool", {"must_not": [node], "should": [{"match_all": {}}]}, {})
            if top is None:
                top = node
                continue
            if (occur or default) != previous:
                previous, siblings = occur or default, [top]
                top = Group("bool", {previous: siblings}, {})
            siblings.append(node)
            occur = None
        return top

    def _operand(self, text: str, start: int, negated: bool, depth: int) -> tuple[Node | None, int]:
        opening = text[start] if text[start] in self._special else ""
        if opening not in ("(", '"'):
            return self._word(text, start, negated)
        end = self._closing(text, start)
        if end is None:
            return None, start + 1
        if opening == "(":
            return self.query(text[start + 1 : end], negated=negated, depth=depth + 1), end + 1
        phrase, slop, end = self._unescaped(text[start + 1 : end]), 0, end + 1
        if self._has_slop and text[end : end + 1] == "~":
            after = self._word_end(text, end)
            digits = text[end + 1 : after]
            slop = int(digits) if re.fullmatch(r"[0-9]{1,9}", digits) else 0 if digits else 2
            end = after
        return self._operands.phrase(phrase, slop, self._fields, negated) if phrase else None, end

    def _word(self, text: str, start: int, negated: bool) -> tuple[Node | None, int]:
        end = self._word_end(text, start)
        source = text[start:end]
        marks = {place: mark for place, mark in self._operators(source, 0) if place}
        if "~" in marks.values() or marks.get(len(source) - 1) == "*":
            return self._operands.pattern(source, self._fields, negated), end
        return self._operands.words(self._unescaped(source), self._fields, negated), end

    def _operators(self, text: str, position: int) -> Iterator[tuple[int, str]]:
        """The operators from a position on that are not escaped."""
        while position < len(text):
            if text[position] == "\\" and "\\" in self._special:
                position += 1
            elif text[position] in self._special:
                yield position, text[position]
            position += 1

    def _word_end(self, text: str, start: int) -> int:
        ends = (place for place, mark in self._operators(text, start) if mark in _ENDS_WORD)
        return next(ends, len(text))

    def _closing(self, text: str, start: int) -> int | None:
        steps = {"(": 1, ")": -1} if text[start] == "(" else {'"': -1}
        level = 1
        for place, mark in self._operators(text, start + 1):
            level += steps.get(mark, 0)
            if level == 0:
                return place
            if level > MAX_PARENTHESES:
                raise UnreadableError("its parentheses nest too deeply")
        return None

    def _unescaped(self, source: str) -> str:
        return (
            re.sub(r"\\(.?)", r"\1", source, flags=re.DOTALL) if "\\" in self._special else source
        )
