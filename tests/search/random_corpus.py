"""A seeded corpus in each language, small enough to know the right ranking of any query."""

import random
from dataclasses import dataclass

from es_cfd_plugin import field_definitions
from tests.search import indices

# The spellings of each word. No two words share a beginning or, in Japanese, a character, and
# none is two edits from another.
WORDS = {
    "en": [
        ("hood", "hoods", "rain cover"),
        ("pocket", "Pockets"),
        ("lining",),
        ("zipper", "fastener"),
        ("sleeve", "sleeves"),
        ("waist-belt",),
    ],
    "de": [
        ("Kapuze", "Kapuzen", "regen haube"),
        ("Tasche", "taschen"),
        ("größer", "größere"),
        ("Ärmel",),
        ("Futter", "einlage"),
        ("USB-Kabel",),
    ],
    "ja": [("フード",), ("ポケット", "ﾎﾟｹｯﾄ"), ("裏地",), ("袖",), ("軽い",), ("収納",)],
}
FILLERS = {"en": ("the", "with"), "de": ("mit", "und"), "ja": ("の", "が")}
_SYNONYMS = ["hood, rain cover", "zipper, fastener", "kapuze, regen haube", "futter, einlage"]
_ANALYSIS = {
    "filter": {
        "synonyms": {"type": "synonym_graph", "synonyms": _SYNONYMS},
        **field_definitions.JAPANESE_ANALYSIS["filter"],
    },
    "analyzer": {
        "synonyms": {"tokenizer": "standard", "filter": ["lowercase", "synonyms"]},
        **field_definitions.JAPANESE_ANALYSIS["analyzer"],
    },
}
_ANALYZERS = {
    "en": {"analyzer": "english"},
    "de": {"analyzer": "german"},
    "ja": field_definitions.JAPANESE_FIELD,
}
TAGGED = ("title", "text", "reviews.text")


@dataclass
class Corpus:
    index: str
    language: str
    records: dict  # by id, which starts with the record's kind

    def wishing_for(self, words):
        """The ids of the records with one of these words in counterfactual text."""
        spellings = [spelling for word in (*words, FILLERS[self.language]) for spelling in word]
        return {
            id_
            for id_, record in self.records.items()
            for text in (record["title"], record["text"], *(r["text"] for r in record["reviews"]))
            for wish in text.split("[")[1:]
            if any(spelling in wish.partition("]")[0] for spelling in spellings)
        }


def _text(kind, language, chance):
    def passage():
        words = [chance.choice(word) for word in chance.sample(WORDS[language], 3)]
        words = words[: chance.randint(1, 3)]
        if chance.random() < 0.3:
            words.insert(1, chance.choice(FILLERS[language]))
        return ("" if language == "ja" else " ").join(words)

    first, second = passage(), passage()
    stop = "。" if language == "ja" else ". "
    shapes = {
        "plain": [first, second],
        "echo": [first, f"[{first}]", second],
        "wish": [f"[{first}{stop}{second}]"],
        "mixed": chance.choice([[first, f"[{second}]"], [f"[{first}]"], [first]]),
    }
    return stop.join(shapes[kind])


def build(cluster, index, language):
    """Records that state all, wish for what they also state, wish for all, or mix the two."""
    chance = random.Random(language)
    records = {
        f"{kind}{number}": {
            "title": _text(kind, language, chance),
            "text": _text(kind, language, chance),
            "reviews": [{"text": _text(kind, language, chance)} for _ in range(number % 3)],
            "brand": "acme" if kind == "wish" else _text("plain", language, chance)[:8],
            "stars": 1 + number % 5,
        }
        for kind, count in [("plain", 6), ("echo", 8), ("wish", 12), ("mixed", 24)]
        for number in range(count)
    }
    text = {"type": "text", **_ANALYZERS[language]}
    other = {"analyzer": "standard", "search_analyzer": "synonyms"}
    other = {"analyzer": "cjk"} if language == "ja" else other
    properties = {
        "title": text,
        "text": text | {"fields": {"other": {"type": "text", **other}}},
        "reviews": {"type": "nested", "properties": {"text": text}},
        "brand": text | {"fields": {"raw": {"type": "keyword"}}},
        "stars": {"type": "integer"},
    }
    indices.load(cluster, index, records, TAGGED, properties, {"analysis": _ANALYSIS}, language)
    indices.write(cluster, index, {"untagged": indices.unmarked(records["wish0"])})
    return Corpus(index, language, records)
