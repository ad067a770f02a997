"""Training sentences, in the form that the network reads."""

import re
from dataclasses import dataclass

from es_cfd_ingest.text import Readable, Span, fold

_SCOPE_MARKS = re.compile("[⟦⟧]")
_NOT_LETTERS = re.compile(r"[\W_]+")


def without_marks(sentence: str) -> str:
    return _SCOPE_MARKS.sub("", sentence)


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    language: str
    label: float | None = None
    """1 or 0, a teacher's probability, or None for unlabelled text."""
    scopes: tuple[Span, ...] = ()

    @classmethod
    def parse(cls, sentence: str, language: str, label: float | None = None) -> "Example":
        """From a sentence as written, whose scopes may be marked ⟦like this⟧."""
        parts = _SCOPE_MARKS.split(fold(Readable(sentence).text).strip())
        scopes, position = [], 0
        for number, part in enumerate(parts):
            if number % 2:
                scopes.append((position, position + len(part)))
            position += len(part)
        return cls("".join(parts), language, label, tuple(scopes))

    @property
    def identity(self) -> str:
        """Equal for sentences that differ only in case, spacing, markup or punctuation."""
        return _NOT_LETTERS.sub("", self.text)

    @property
    def positive(self) -> bool:
        return (self.label or 0) >= 0.5
