"""More sentences, made by cutting and joining the labelled ones."""

import random
import re
from collections.abc import Iterator, Sequence

from es_cfd_ingest.training.examples import without_marks
from training.datasets import Row

_CLAUSE_END = {"de": re.compile(r"(?<=[,;:]) | - "), "ja": re.compile(r"(?<=[、，・。！])")}
_JOINTS = {
    "en": (" ", " ", ", ", ", but ", " but ", " and ", " - ", ", and ", "... ", "; "),
    "de": (" ", " ", ", ", ", aber ", " und ", " - ", "... "),
    "ja": ("", " ", "、", "が、", "・", "し、", "けど"),
}
_EDGES = " ,;:.!、，・。！"


def fragments(rows: Sequence[Row]) -> Iterator[Row]:
    """Runs of clauses from German and Japanese sentences: short text, mostly free of clues."""
    for sentence, language, _ in rows:
        if language in _CLAUSE_END:
            clauses = _CLAUSE_END[language].split(without_marks(sentence))
            joint, stop, shortest = (" ", ".", 16) if language == "de" else ("", "。", 7)
            for first in range(len(clauses)):
                for count in (1, 2):
                    text = joint.join(clauses[first : first + count]).strip(_EDGES)
                    if len(text) >= shortest:
                        yield Row(text + stop, language)


def run_ons(rows: Sequence[Row], language: str, count: int) -> Iterator[Row]:
    """Sentences run together, as people type them, so that scopes hold with no punctuation."""
    chance = random.Random(0)
    longest = 30 if language == "ja" else 75
    short = [row for row in rows if row.language == language and len(row.sentence) <= longest]
    wishes = [row.sentence for row in short if "⟦" in row.sentence]
    facts = [row.sentence for row in short if not row.label]
    for _ in range(count):
        parts = chance.sample(facts, chance.choice((1, 1, 1, 1, 1, 1, 2, 2, 3, 7)))
        if chance.random() < 0.05:
            # Filler: a few words, over and over.
            words = parts[0][:6] if language == "ja" else " ".join(parts[0].split()[-3:])
            parts = [words] * chance.randint(8, 20)
        label = int(chance.random() < 0.6)
        parts.insert(chance.randint(0, len(parts)), chance.choice(wishes if label else facts))
        joint = chance.choice(_JOINTS[language])
        yield Row(joint.join(part.strip(_EDGES) for part in parts), language, label)
