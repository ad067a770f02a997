"""Group the tokens that an analyzer made of a query into words."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from es_cfd_reranker.segmenting import JAPANESE, word_spans

_BEYOND_UTF16 = re.compile("[\U00010000-\U0010ffff]")


class AnalysisKey(NamedTuple):
    """One call of `_analyze`. The analyzer "" is the index's default."""

    index_name: str
    analyzer: str
    text: str


class Token(NamedTuple):
    term: str
    start: int
    end: int
    position: int
    next_position: int


@dataclass(frozen=True, slots=True)
class Word:
    """A word occurs where all of `terms` do, or its `text` matches, or one of `overlaps` does."""

    label: str
    terms: tuple[str, ...] = ()
    text: str | None = None
    overlaps: tuple[str, ...] = ()
    size: int = 1  # about how many tokens `text` gives


@dataclass(frozen=True, slots=True)
class Unit:
    """The smallest part of a query whose score can be had alone: a token, or tangled ones."""

    text: str
    tokens: tuple[Token, ...]
    # An n-gram across a word edge has two. Tangled tokens of several words have them all.
    words: tuple[Word, ...]
    ends_query: bool

    @property
    def term(self) -> str | None:
        return self.tokens[0].term if len(self.tokens) == 1 else None

    @property
    def is_graph(self) -> bool:
        return any(token.next_position - token.position > 1 for token in self.tokens)

    @property
    def is_one_clause(self) -> bool:
        """Whether `minimum_should_match` counts it once, as it does a word with its synonyms."""
        return _one_token_covers(self.tokens)


Analysis = tuple[Unit, ...]


def read_analysis(text: str, reply_tokens: Iterable[Mapping[str, Any]]) -> Analysis:
    """The units of a text, from the `tokens` in the engine's reply to `_analyze`."""
    tokens = _tokens(text, reply_tokens)
    groups = _tangled_groups(tokens)
    fragments = {group[0] for group in groups if len(group) == 1} & _fragments(text, groups)
    fragments.update(token for group in groups if not _one_token_covers(group) for token in group)
    words_of = _words_of_fragments(text, [token for token in tokens if token in fragments])
    units = []
    for group in groups:
        start, end = _extent(group)
        label = text[start:end]
        words = tuple(dict.fromkeys(word for token in group for word in words_of.get(token, ())))
        own = Word(label, terms=(group[0].term,))
        if len(group) > 1:
            own = Word(label, text=label, size=len(group))
        units.append(Unit(label, tuple(group), words or (own,), end == len(text)))
    return tuple(units)


def stands_alone(unit: Unit, alone: Analysis) -> bool:
    """Whether the unit's text, analyzed by itself, gives the tokens that it gave in the query."""
    return _shape(unit.tokens) == _shape([token for part in alone for token in part.tokens])


def _shape(tokens: Sequence[Token]) -> list[tuple[str, int, int]]:
    first = tokens[0].position if tokens else 0
    return [(token.term, token.position - first, token.next_position - first) for token in tokens]


def _tokens(text: str, reply_tokens: Iterable[Mapping[str, Any]]) -> list[Token]:
    # The engine counts UTF-16 units, and we count code points.
    ends = list(accumulate(2 if _BEYOND_UTF16.match(character) else 1 for character in text))
    return [
        Token(
            token["token"],
            bisect_right(ends, token["start_offset"]),
            bisect_right(ends, token["end_offset"]),
            token["position"],
            token["position"] + token.get("positionLength", 1),
        )
        for token in reply_tokens
    ]


def _extent(tokens: Sequence[Token]) -> tuple[int, int]:
    return min(token.start for token in tokens), max(token.end for token in tokens)


def _one_token_covers(tokens: Sequence[Token]) -> bool:
    return _extent(tokens) in {(token.start, token.end) for token in tokens}


def _tangled_groups(tokens: Sequence[Token]) -> list[list[Token]]:
    """Tokens that share a position are scored together, and so only their text can repeat them."""
    stacks: list[list[Token]] = []
    reach = -1
    for token in tokens:
        if token.position >= reach:
            stacks.append([])
        stacks[-1].append(token)
        reach = max(reach, token.next_position)
    groups: list[list[Token]] = []
    reach = -1
    for stack in stacks:
        start, end = _extent(stack)
        if start < reach and len(stack) + len(groups[-1]) > 2:
            groups[-1] += stack
        else:
            groups.append(stack)
        reach = max(reach, end)
    return groups


def _fragments(text: str, groups: Sequence[Sequence[Token]]) -> set[Token]:
    """The tokens that may be less or more than a word: n-grams, and any in Japanese."""
    firsts = [group[0] for group in groups]
    found = {token for token in firsts if JAPANESE.search(text, token.start, token.end)}
    for left, right in pairwise(firsts):
        if right.start < left.end:
            found.update((left, right))
    return found


def _words_of_fragments(text: str, fragments: Sequence[Token]) -> dict[Token, list[Word]]:
    spans = word_spans(text) if fragments else []
    starts, ends = [start for start, _ in spans], [end for _, end in spans]
    touching: dict[tuple[int, int], list[Token]] = {}
    for token in fragments:
        for span in spans[bisect_right(ends, token.start) : bisect_left(starts, token.end)]:
            touching.setdefault(span, []).append(token)
    words_of: dict[Token, list[Word]] = {}
    for (start, end), tokens in touching.items():
        label = text[start:end]
        inside = [token for token in tokens if start <= token.start and token.end <= end]
        if not inside:
            # One character among pairs: an index may or may not hold it by itself.
            word = Word(label, text=label, overlaps=tuple(token.term for token in tokens))
        elif len({(token.start, token.end) for token in inside}) < len(inside):
            # It has synonyms, of which one is enough.
            word = Word(label, text=label, size=len(inside))
        else:
            word = Word(label, terms=tuple(dict.fromkeys(token.term for token in inside)))
        for token in tokens:
            words_of.setdefault(token, []).append(word)
    return words_of
