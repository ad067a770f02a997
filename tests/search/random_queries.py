"""Strategies for queries from the whole language, made of given words."""

import base64
import json

from hypothesis import strategies as st

from tests.search.random_corpus import FILLERS

_FIELDS = ("text", "title", "text.other", "brand", "brand.raw", "absent")
_MULTI_MATCH_TYPES = ("best_fields", "most_fields", "cross_fields", "phrase", "phrase_prefix")
_COUNTING = {
    "operator": ("and", "or", "AND"),
    "minimum_should_match": (1, 2, "-1", "75%", "2<50%"),
}
_FUZZY = {"fuzziness": (1, "AUTO"), "prefix_length": (1,)}
_SYNTAX = {"default_operator": ("and", "or"), "minimum_should_match": (2, "75%")}
_OPTIONS = {
    "match": _COUNTING | _FUZZY | {"auto_generate_synonyms_phrase_query": (False,)},
    "match_bool_prefix": _COUNTING | _FUZZY,
    "match_phrase": {"slop": (1, 3)},
    "match_phrase_prefix": {"slop": (2,)},
    "multi_match": _COUNTING | {"tie_breaker": (0.3, 1.0)},
    "combined_fields": _COUNTING,
    "query_string": _SYNTAX | {"tie_breaker": (0.4,), "type": _MULTI_MATCH_TYPES[1:4]},
    "simple_query_string": _SYNTAX | {"flags": ("OR|AND|PREFIX", "NONE")},
}


class Queries:
    """Draws one query, and notes what the test needs to know of it."""

    def __init__(self, draw, language, words):
        self._draw = draw
        self._language = language
        self._spellings = [spelling for word in words for spelling in word]
        # Whether every part of the score comes from a word.
        self.scores_only_words = True

    def _one(self, *choices):
        return self._draw(st.sampled_from(choices))

    def _several(self, make, most):
        return [make() for _ in range(self._draw(st.integers(1, most)))]

    def _some(self, options):
        chosen = [key for key in options if self._one(False, False, True)]
        return {key: self._one(*options[key]) for key in chosen}

    def text(self):
        words = self._several(lambda: self._one(*self._spellings), 4)
        if self._one(False, False, True):
            words.insert(self._one(1, 0), self._one(*FILLERS[self._language]))
        return (self._one("", " ") if self._language == "ja" else " ").join(words)

    def query(self, depth=2, *, inside_reviews=False):
        def child():
            return self.query(depth - 1, inside_reviews=inside_reviews)

        kind = self._one("text", "text", "bool", "other") if depth else "text"
        if kind == "text":
            return self.text_clause(inside_reviews)
        if kind == "bool":
            body = {self._one("must", "should"): self._several(child, 2)}
            extras = {"should": child, "must_not": child, "filter": child}
            return {"bool": {key: extras[key]() for key in self._keys(extras)} | body}
        kind = self._one("dis_max", "boosting", "function", "script", "nested", "wrapper", "term")
        if kind == "dis_max":
            return {"dis_max": {"queries": self._several(child, 3), "tie_breaker": 0.3}}
        if kind == "boosting":
            return {"boosting": {"positive": child(), "negative": child(), "negative_boost": 0.5}}
        if kind == "function":
            factor = {"field": "stars", "missing": 1}
            return {"function_score": {"query": child(), "field_value_factor": factor}}
        if kind == "script":
            return {"script_score": {"query": child(), "script": {"source": "_score * 2"}}}
        if kind == "wrapper":
            return {"wrapper": {"query": base64.b64encode(json.dumps(child()).encode()).decode()}}
        if kind == "nested" and not inside_reviews:
            inner, mode = self.query(depth - 1, inside_reviews=True), self._one("avg", "max", "sum")
            return {"nested": {"path": "reviews", "query": inner, "score_mode": mode}}
        self.scores_only_words = False
        return {"bool": {"should": [child(), {"range": {"stars": {"gte": 4}}}]}}

    def _keys(self, options):
        return [key for key in options if self._one(False, False, True)]

    def text_clause(self, inside_reviews):
        kind = self._one(*_OPTIONS)
        body = self._some(_OPTIONS[kind] | {"boost": (2, 0.3), "_name": ("named",)})
        names = ("reviews.text",) if inside_reviews else _FIELDS
        if kind.startswith("match"):
            return {kind: {self._one(*names[:4]): {"query": self.text(), **body}}}
        if kind == "combined_fields":
            fields = names if inside_reviews else self._one(["text"], ["title^2", "text", "brand"])
            return {kind: {"query": self.text(), "fields": list(fields), **body}}
        if inside_reviews or self._one(True, True, True, False):
            names += () if inside_reviews else ("t*", "*")
            chosen = dict.fromkeys(self._several(lambda: self._one(*names), 3))
            body["fields"] = [name + self._one("", "", "^3") for name in chosen]
        if kind == "multi_match":
            body["type"] = self._one(*_MULTI_MATCH_TYPES, "bool_prefix")
            if body["type"] in ("best_fields", "most_fields", "bool_prefix"):
                body |= self._some(_FUZZY)
            return {kind: {"query": self.text(), **body}}
        return {kind: {"query": self._string(kind == "query_string", not inside_reviews), **body}}

    def _string(self, is_classic, with_fields, depth=1):
        def operand():
            word = self._one(*self._spellings)
            shapes = ["{}", "{}", '"{text}"', '"{text}"~2', "+{}", "-{}", "{prefix}*", "{}~1"]
            shapes += ["{}^2", "{prefix}?*"] if is_classic else []
            shapes += ["title:{}", "text:({text})"] if is_classic and with_fields else []
            shape = self._one(*shapes, *["()"] * depth)
            # A negation brings a `match_all` with it.
            self.scores_only_words &= shape != "-{}"
            if shape == "()":
                return f"({self._string(is_classic, with_fields, depth - 1)})"
            text = self.text() if "text" in shape else ""
            return shape.format(word, text=text, prefix=word[:3].lower())

        joints = (" ", " ", " AND ", " OR ") if is_classic else (" ", " ", " + ", " | ")
        first, *others = self._several(operand, 3)
        return first + "".join(self._one(*joints) + other for other in others)
