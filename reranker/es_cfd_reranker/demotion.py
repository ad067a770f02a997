"""Demote the wished words of one text clause."""

from dataclasses import dataclass, field
from itertools import groupby

from es_cfd_reranker import probes
from es_cfd_reranker.limits import TooLargeError, count_terms, expansions, measure
from es_cfd_reranker.probes import Probe
from es_cfd_reranker.schema import Field, Json
from es_cfd_reranker.tree import Group, Node, Scope, Text, any_of, pick, texts_of
from es_cfd_reranker.words import Analysis, Unit, stands_alone

_OF_ALL_WORDS = ("boost", "minimum_should_match")
_SPLITTABLE = ("match", "match_bool_prefix", "multi_match", "combined_fields")


@dataclass(slots=True)
class Share:
    """A part of a clause's score, and the words of which any one, if wished, demotes it."""

    query: Json
    leaves: int
    words: list[Probe]


@dataclass(slots=True)
class Demotion:
    """Rewrites one clause. It raises TooLargeError once it has added more than `room` leaves."""

    scope: Scope
    mode: str
    weight: float
    room: int
    # Each word with the query that finds it: where it is wished, or in mode only where it occurs.
    found: list[tuple[str, Json]] = field(default_factory=list)
    _test_leaves: int = 0

    def _spend(self, leaves: int) -> None:
        self.room -= leaves
        if self.room < 0:
            raise TooLargeError

    def per_word(self, node: Node, original: Json) -> Json | None:
        """The clause with each word demoted by itself, or None if it has no word."""
        demoted = self._render(node)
        if not self.found or self.scope.certain:
            return demoted if self.found else None
        # The clause as sent decides what matches, and scores every hit that has no wished word.
        original_leaves, _ = measure(original, self.scope.schema, expanded=True)
        self._spend(2 * original_leaves + 2 * self._test_leaves)
        some_wish = any_of([test for _, test in self.found])
        unwished = {"must": original, "must_not": some_wish}
        occur = "must" if self.mode == "filter" else "should"
        wishing = {"filter": [some_wish, original], occur: demoted}
        return {"bool": {"should": [{"bool": unwished}, {"bool": wishing}]}}

    def whole(self, node: Node, original: Json) -> Json | None:
        """The clause demoted as one word, without copying it."""
        searched = self._words_by_field(node)
        if not searched:
            return None
        test, leaves = probes.wished(searched)
        self._spend(leaves)
        self.found.append((searched[0][1].label, test))
        if self.mode == "filter":
            return {"bool": {"must": original, "must_not": test}}
        return {"boosting": {"positive": original, "negative": test, "negative_boost": self.weight}}

    def find_occurrences(self, node: Node) -> None:
        for found, probe in self._words_by_field(node):
            if found.passages:
                self._spend(probe.leaves)
                self.found.append((probe.label, probes.occurs(probe, found.passages)))

    def _words_by_field(self, node: Node) -> list[tuple[Field, Probe]]:
        """For each field, one probe for any of the clause's words."""
        texts: dict[tuple[object, ...], Text] = {}
        for place, text in enumerate(texts_of(node)):
            # The operands of a query string are analyzed in one look-up.
            key = (*text.fields, text.options.get("analyzer")) if text.kind == "match" else (place,)
            if earlier := texts.get(key):
                text = Text(text.kind, text.fields, f"{earlier.text} {text.text}", text.options)
            texts[key] = text
        by_field: dict[Field, list[Probe]] = {}
        for text in texts.values():
            units = self._units(text)
            if units is None or _ends_in_tangled_prefix(text, units):
                words = [probes.clause_probe(text, any_word=True)]
            else:
                words = _distinct_probes(units, text)
            for found in text.fields if words else ():
                by_field.setdefault(found, []).extend(words)
        return [(found, probes.joined(words)) for found, words in by_field.items()]

    def _units(self, text: Text, part: str | None = None) -> Analysis | None:
        if text.kind not in _SPLITTABLE:
            return None
        analyzed = text.text if part is None else part
        return self.scope.analysis(text.fields[0], analyzed, text.options.get("analyzer"))

    def _render(self, node: Node) -> Json:
        if isinstance(node, Text):
            return self._render_text(node)
        if not isinstance(node, Group):
            return node
        parts = {key: [self._render(part) for part in parts] for key, parts in node.parts.items()}
        return {node.kind: parts | node.options}

    def _render_text(self, text: Text) -> Json:
        units = self._units(text)
        if units == ():
            return text.query()
        shares = self._shares(text, units) if units and len(units) > 1 else None
        if shares is None:
            words = _as_one_word(text, units)
            leaves = sum(_leaves(unit, text) for unit in units) if units else words[0].leaves
            if not units and "fuzziness" in text.options:
                leaves = count_terms(text.text) * expansions(text.options)
            return {"bool": {"should": self._ways(Share(text.query(), leaves, words), text)}}
        ways = [self._ways(share, text) for share in shares]
        options = pick(text.options, _OF_ALL_WORDS)
        if _occur(text) == "should" and "minimum_should_match" not in options:
            return {"bool": {"should": [way for pair in ways for way in pair], **options}}
        return {"bool": {_occur(text): [any_of(pair) for pair in ways], **options}}

    def _ways(self, share: Share, text: Text) -> list[Json]:
        """The two ways in which a share can match, of which a hit takes one.

        Unlike `boosting` or `function_score`, this leaves the engine its upper bounds on scores,
        with which it skips most documents, and an unwished word is multiplied by nothing.
        """
        tests, leaves = [], 0
        for word in share.words:
            test, size = probes.wished([(found, word) for found in text.fields])
            self.found.append((word.label, test))
            tests.append(test)
            leaves += size
        self._test_leaves += leaves
        self._spend(2 * (share.leaves + leaves))
        is_wished = any_of(tests)
        kept = {"bool": {"must": share.query, "must_not": is_wished}}
        if self.mode == "filter":
            return [kept]
        return [kept, {"bool": {"must": share.query, "filter": is_wished, "boost": self.weight}}]

    def _shares(self, text: Text, units: Analysis) -> list[Share] | None:
        """The clause's score in parts that add up to it exactly, or None if there are none."""
        counted = "minimum_should_match" in text.options
        if len(units) > self.room:
            raise TooLargeError
        # All units are tried, so that every analysis that is missing gets asked for at once.
        queries = [self._unit_query(unit, text, counted) for unit in units]
        parts = [(unit, query) for unit, query in zip(units, queries, strict=True) if query]
        if len(parts) < len(units):
            return None
        shares = []
        # The n-grams of one word share its test, unless each must count as a clause.
        for _, run in groupby(parts, (lambda part: object()) if counted else _words_of_part):
            same = list(run)
            unit, query = same[0]
            if len(same) > 1:
                query = {"bool": {_occur(text): [query for _, query in same]}}
            leaves = sum(_leaves(unit, text) for unit, _ in same)
            shares.append(Share(query, leaves, _unit_words(unit, text)))
        return shares

    def _unit_query(self, unit: Unit, text: Text, counted: bool) -> Json | None:
        term, name = unit.term, text.fields[0].name
        if probes.is_prefix(unit, text):
            return None if term is None else probes.prefix_query(term, name)
        if term is not None and "fields" not in text.options:
            return probes.term_query(term, text.options, name)
        if counted and not unit.is_one_clause:
            return None
        alone = self._units(text, unit.text)
        if alone is None or not stands_alone(unit, alone):
            return None
        if unit.is_graph:
            self.scope.certain = False
        options = {key: value for key, value in text.options.items() if key not in _OF_ALL_WORDS}
        kind = "match" if text.kind == "match_bool_prefix" else text.kind
        return Text(kind, text.fields, unit.text, options).query()


def _words_of_part(part: tuple[Unit, Json]) -> object:
    return part[0].words, part[0].ends_query and len(part[0].words[0].terms) == 1


def _occur(text: Text) -> str:
    return "must" if text.options.get("operator", "or").lower() == "and" else "should"


def _leaves(unit: Unit, text: Text) -> int:
    per_token = expansions(text.options) if "fuzziness" in text.options else len(text.fields)
    return len(unit.tokens) * per_token


def _distinct_probes(units: Analysis, text: Text) -> list[Probe]:
    found = (probe for unit in units for probe in probes.unit_probes(unit, text))
    return list({(probe.label, probe.term): probe for probe in found}.values())


def _unit_words(unit: Unit, text: Text) -> list[Probe]:
    words = probes.unit_probes(unit, text)
    if unit.term is not None:
        return words
    return [probes.joined(words, needs_all=_occur(text) == "must")]


def _ends_in_tangled_prefix(text: Text, units: Analysis) -> bool:
    return text.kind == "match_bool_prefix" and bool(units) and units[-1].term is None


def _as_one_word(text: Text, units: Analysis | None) -> list[Probe]:
    if not units or _ends_in_tangled_prefix(text, units):
        return [probes.clause_probe(text)]
    if len(units) == 1:
        return _unit_words(units[0], text)
    return [probes.joined(_distinct_probes(units, text), needs_all=_occur(text) == "must")]
