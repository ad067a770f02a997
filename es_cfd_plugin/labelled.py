"""Files of sentences, with or without labels, for training and evaluation."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from es_cfd_plugin.errors import CfdError
from es_cfd_plugin.files import Reject, Row, Sources, read_rows

SENTENCE_COLUMNS = ("sentence", "text", "clause")
LABEL_COLUMNS = ("label", "is_counterfactual", "counterfactual", "gold_label")
LANGUAGE_COLUMN = "language"

_LABELS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "counterfactual"), 1),
    **dict.fromkeys(("0", "0.0", "false", "no", "factual"), 0),
}


class Sentence(NamedTuple):
    text: str
    language: str | None
    label: int | None
    place: str
    record: Mapping[str, Any] | None = None
    """The whole row."""


def read_sentences(
    sources: Sources,
    *,
    labelled: bool = True,
    field: str | None = None,
    label_field: str | None = None,
    spellings: Sequence[str] = (),
    **file_options: Any,
) -> list[Sentence]:
    """Every row. One that can't be read is an error, since leaving it out would skew a result."""
    text_columns = [field] if field else SENTENCE_COLUMNS
    label_columns = [label_field] if label_field else LABEL_COLUMNS
    spellings = [*text_columns, *label_columns, LANGUAGE_COLUMN, *spellings]
    sentences = []
    for row in read_rows(sources, spellings=spellings, **file_options):
        if isinstance(row, Reject):
            raise CfdError(f"{row}. Mend or remove that row.")
        place = f"{row.origin.name}, {row.origin.unit} {row.line}"
        text = _cell(row, text_columns, place, "sentence", "--field")
        label = None
        if labelled:
            written = _cell(row, label_columns, place, "label", "--label-field")
            if (label := _LABELS.get(written.lower())) is None:
                raise CfdError(
                    f"{place}: unknown label {written[:40]!r}. Write 1 for a counterfactual "
                    "sentence and 0 for any other (or true and false, or yes and no)."
                )
        language = str(row.record.get(LANGUAGE_COLUMN) or "").strip().lower()
        sentences.append(Sentence(text, language or None, label, place, row.record))
    return sentences


def _cell(row: Row, columns: Sequence[str], place: str, what: str, option: str) -> str:
    for column in columns:
        value = row.record.get(column)
        if value is not None and str(value).strip():
            return str(value).strip()
    present = ", ".join(repr(name[:40]) for name in list(row.record)[:30])
    raise CfdError(
        f"{place}: no {what} in {' or '.join(map(repr, columns))}. The row has {present}. "
        f"Fill it in, or name the column with {option}."
    )
