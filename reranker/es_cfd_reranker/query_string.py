"""Take a `query_string` apart by the grammar of Lucene's classic parser."""

import re
from typing import Any, NamedTuple

from es_cfd_reranker.clauses import Boosts, expand_patterns, read_options, resolve_fields
from es_cfd_reranker.operands import MAX_PARENTHESES, Operands, boosted, finish
from es_cfd_reranker.tree import Group, Node, Scope, UnreadableError

_OPTIONS = frozenset(
    {
        *("fields", "default_field", "default_operator", "minimum_should_match", "type"),
        *("tie_breaker", "analyzer", "quote_analyzer", "quote_field_suffix", "phrase_slop"),
        *("auto_generate_synonyms_phrase_query", "enable_position_increments", "lenient"),
        *("allow_leading_wildcard", "analyze_wildcard", "max_determinized_states", "rewrite"),
        *("fuzziness", "fuzzy_max_expansions", "fuzzy_prefix_length", "fuzzy_rewrite"),
        *("fuzzy_transpositions", "time_zone", "escape"),
    }
)
_SPACE = " \t\n\r\u3000"
_TOKEN = re.compile(
    rf"""[{_SPACE}]*+(?:
      (?P<phrase>"(?:[^"\\]|\\.)*+")
    | (?P<regex>/(?:\\/|[^/])*+/)
    | (?P<range>[\[{{][^\]}}]*+[\]}}])
    | (?P<term>[+\-!](?=[{_SPACE}])
        | (?:[^{_SPACE}+\-!():^\[\]"{{}}~\\/]|\\.)(?:[^{_SPACE}!():^\[\]"{{}}~\\/]|\\.)*+)
    | (?P<boost>\^\d++(?:\.\d++)?)
    | (?P<slop>~(?:[^{_SPACE}!():^\[\]"{{}}~\\/*?]|\\.)*+)
    | (?P<sign>[+\-!():])
    )""",
    re.VERBOSE | re.DOTALL,
)
_KEYWORDS = {"AND": "AND", "&&": "AND", "OR": "OR", "||": "OR", "NOT": "-"}
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_SPECIAL = re.compile(r'[\\+\-!():^\[\]"{}~*?|&/]')


class _Token(NamedTuple):
    kind: str
    source: str


def read_query_string(kind: str, body: Any, scope: Scope) -> Node | None:
    text, options = read_options(body, _OPTIONS)
    if "default_field" in options:
        options["fields"] = [options.pop("default_field")]
    fields = resolve_fields(options, scope)
    if options.pop("escape", False) in (True, "true"):
        text = _SPECIAL.sub(r"\\\g<0>", text)
    scope.certain = False
    operands = Operands(kind, options, options.get("type", "best_fields"), scope)
    parser = _Parser(_tokens(text), operands)
    node = parser.query(fields, negated=False, depth=0)
    parser.take("end")
    return finish(node, options)


def _tokens(text: str) -> list[_Token]:
    tokens, position, end = [], 0, len(text.rstrip(_SPACE))
    while position < end:
        match = _TOKEN.match(text, position)
        if match is None or match.lastgroup is None:
            raise UnreadableError("its syntax is not valid")
        kind, source = match.lastgroup, match[match.lastgroup]
        if kind == "sign":
            kind = source.replace("!", "-")
        elif kind == "term" and source in ("+", "-", "!"):
            kind = "bare"
        elif kind == "term":
            is_pattern = re.search(r"[*?]", _ESCAPE.sub("", source))
            kind = _KEYWORDS.get(
                source, "star" if source == "*" else "wild" if is_pattern else kind
            )
        tokens.append(_Token(kind, source))
        position = match.end()
    return tokens


def _unescaped(source: str) -> str:
    text = _ESCAPE.sub(lambda match: match[2] or chr(int(match[1], 16)), source)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _Parser:
    def __init__(self, tokens: list[_Token], operands: Operands) -> None:
        self._tokens = tokens + [_Token("end", "")] * 3
        self._position = 0
        self._operands = operands
        self._default = "must" if operands.operator == "and" else "should"

    def _kind(self, ahead: int = 0) -> str:
        return self._tokens[self._position + ahead].kind

    def _skip(self, *kinds: str) -> _Token | None:
        if self._kind() not in kinds:
            return None
        self._position += 1
        return self._tokens[self._position - 1]

    def take(self, *kinds: str) -> _Token:
        token = self._skip(*kinds)
        if token is None:
            raise UnreadableError("its syntax is not valid")
        return token

    def query(self, fields: Boosts, *, negated: bool, depth: int) -> Node | None:
        if depth > MAX_PARENTHESES:
            raise UnreadableError("its parentheses nest too deeply")
        clauses: list[tuple[str, Node]] = []
        only_operand: Node | None = None
        is_first = True
        while self._kind() not in (")", "end"):
            if self._kind() == "term" and self._joins(1):
                node = self._run_of_words(fields, negated, clauses, counted=depth == 0)
            else:
                conjunction = None if is_first else self._skip("AND", "OR")
                sign = self._skip("+", "-")
                node = self._clause(
                    fields, negated or (sign is not None and sign.kind == "-"), depth
                )
                self._add(clauses, conjunction and conjunction.kind, sign and sign.kind, node)
                node = None if sign else node
            if is_first:
                only_operand, is_first = node, False
        if len(clauses) == 1 and only_operand is not None:
            return only_operand
        parts: dict[str, list[Node]] = {}
        for occur, part in clauses:
            parts.setdefault(occur, []).append(part)
        return Group("bool", parts, {}) if parts else None

    def _joins(self, ahead: int) -> bool:
        bound = (":", "star", "slop", "boost", "AND", "OR")
        return self._kind(ahead) == "term" and self._kind(ahead + 1) not in bound

    def _run_of_words(
        self, fields: Boosts, negated: bool, clauses: list[tuple[str, Node]], *, counted: bool
    ) -> Node | None:
        """Words with no operator between them are analyzed together."""
        words = [_unescaped(self.take("term").source)]
        while self._joins(0):
            words.append(_unescaped(self.take("term").source))
        alone = not clauses and self._kind() == "end"
        counted = counted and "minimum_should_match" in self._operands.options
        # On one field they join the enclosing `bool`, where each counts towards its minimum.
        texts = words if counted and len(fields) == 1 and not alone else [" ".join(words)]
        nodes = [self._operands.words(text, fields, negated) for text in texts]
        clauses += [(self._default, node) for node in nodes if node is not None]
        return nodes[0]

    def _add(
        self,
        clauses: list[tuple[str, Node]],
        conjunction: str | None,
        sign: str | None,
        node: Node | None,
    ) -> None:
        # A conjunction also changes the clause before it.
        if clauses and clauses[-1][0] != "must_not":
            if conjunction == "AND":
                clauses[-1] = ("must", clauses[-1][1])
            elif conjunction == "OR" and self._default == "must":
                clauses[-1] = ("should", clauses[-1][1])
        if node is None:
            return
        if sign == "-":
            occur = "must_not"
        elif self._default == "must":
            occur = "should" if conjunction == "OR" else "must"
        else:
            occur = "must" if sign == "+" or conjunction == "AND" else "should"
        clauses.append((occur, node))

    def _clause(self, fields: Boosts, negated: bool, depth: int) -> Node | None:
        start = self._position
        name = None
        if self._kind() in ("term", "star") and self._kind(1) == ":":
            name = _unescaped(self.take("term", "star").source)
            self.take(":")
            if name == "*":
                self._operands.allow_any_field()
            fields = expand_patterns({name: 1.0}, self._operands.options, self._operands.scope)
        if self._skip("("):
            node = self.query(fields, negated=negated, depth=depth + 1)
            self.take(")")
            return self._with_boost(node, self._skip("boost"))
        token = self.take("term", "bare", "star", "wild", "regex", "range", "phrase")
        slop, boost = self._skip("slop"), self._skip("boost")
        slop = slop or self._skip("slop")
        if name and token.kind == "star":
            source = "".join(part.source for part in self._tokens[start : self._position])
            return self._operands.untouched(source, fields)
        return self._with_boost(self._operand(token, slop, fields, negated), boost)

    def _operand(
        self, token: _Token, slop: _Token | None, fields: Boosts, negated: bool
    ) -> Node | None:
        operands = self._operands
        if "_exists_" in fields:
            return {"exists": {"field": _unescaped(token.source)}}
        if token.kind == "phrase":
            distance = re.match(r"~(\d{1,9})", slop.source) if slop else None
            text = _unescaped(token.source[1:-1])
            return operands.phrase(text, int(distance[1]) if distance else None, fields, negated)
        source = token.source + (slop.source if slop else "")
        if token.kind in ("range", "star") or (source[0] in "<>" and len(fields) == 1):
            return operands.untouched(source, fields)
        if slop or token.kind in ("wild", "regex"):
            return operands.pattern(source, fields, negated)
        return operands.words(_unescaped(source), fields, negated)

    @staticmethod
    def _with_boost(node: Node | None, boost: _Token | None) -> Node | None:
        return node if node is None or boost is None else boosted(node, float(boost.source[1:]))
