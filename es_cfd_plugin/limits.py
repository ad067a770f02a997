"""How much text one record may bring to be tagged. Every writer refuses the same records."""

from collections.abc import Mapping, Sequence
from typing import Any

from es_cfd_plugin.documents import field_texts

MAX_TEXT_CHARACTERS = 1_000_000
# Elasticsearch 9 takes 50,000 objects in a document's arrays, and clues count too.
MAX_SENTENCES = 25_000


def excess_of(record: Mapping[str, Any], fields: Sequence[str]) -> str | None:
    """Which limit the record's text fields pass together, or None. It takes no tagging to tell."""
    texts: list[str] = []
    for name in fields:
        found = field_texts(record, name) or ()
        texts += [found] if isinstance(found, str) else found
    characters = sum(map(len, texts))
    if characters <= MAX_SENTENCES:
        return None
    if characters > MAX_TEXT_CHARACTERS:
        return f"its text is longer than the limit of {MAX_TEXT_CHARACTERS:,} characters"
    from es_cfd_ingest.sentences import split_sentences
    from es_cfd_ingest.text import Readable

    if sum(len(split_sentences(Readable(text).text, "en")) for text in texts) > MAX_SENTENCES:
        return f"it has more than the limit of {MAX_SENTENCES:,} sentences"
    return None
