"""The definitions of the fields and analyzers that a set-up adds to an index."""

from collections.abc import Mapping
from typing import Any

from es_cfd_plugin.taggable import ancestors
from es_cfd_reranker.languages import STEMMERS
from es_cfd_reranker.schema import TEXT_TYPES, Json, MappedField

# Single characters are indexed so that a one-character query finds them. Longer queries use
# pairs only, or they would match every text that shares one kana. Phrases need the positions
# of the indexed form.
JAPANESE_FIELD = {
    "analyzer": "cfd_japanese",
    "search_analyzer": "cfd_japanese_search",
    "search_quote_analyzer": "cfd_japanese",
}
JAPANESE_ANALYSIS = {
    "filter": {"cfd_characters_and_pairs": {"type": "cjk_bigram", "output_unigrams": True}},
    "analyzer": {
        name: {
            "type": "custom",
            "tokenizer": "standard",
            "filter": ["cjk_width", "lowercase", ngrams],
        }
        for name, ngrams in [
            ("cfd_japanese", "cfd_characters_and_pairs"),
            ("cfd_japanese_search", "cjk_bigram"),
        ]
    },
}
SUMMARY: dict[str, Json] = {
    "language": {"type": "keyword"},
    "counterfactual": {"type": "boolean"},
    "probability": {"type": "float"},
    "clues": {"type": "keyword", "ignore_above": 256},
    "wishes": {"type": "keyword", "ignore_above": 256},
    "model": {"type": "keyword", "ignore_above": 256},
}
_COPIED_PARAMETERS = ("analyzer", "search_analyzer", "search_quote_analyzer", "max_shingle_size")


def new_field(
    name: str,
    mapped: Mapping[str, MappedField],
    description: Mapping[str, Any],
    language: str | None,
) -> MappedField:
    analyzers = description.get("settings", {}).get("index", {}).get("analysis", {})
    definition = {"type": "text"}
    if language == "ja" and "cfd_japanese" in analyzers.get("analyzer", {}):
        definition |= JAPANESE_FIELD
    elif language in STEMMERS:
        definition["analyzer"] = STEMMERS[language]
    nested = [entry.path for entry in ancestors(name, mapped) if entry.type == "nested"]
    return MappedField(name, definition, max(nested, key=len, default=""))


def mirror_of(definition: Mapping[str, Any]) -> Json:
    """A field that analyzes passages as `definition` does the whole text. It never scores."""
    as_you_type = definition.get("type") == "search_as_you_type"
    mirror: Json = {"type": "search_as_you_type" if as_you_type else "text", "norms": False}
    if definition.get("type") in TEXT_TYPES:
        mirror |= {key: definition[key] for key in _COPIED_PARAMETERS if key in definition}
    multi_fields = {
        suffix: mirror_of(form)
        for suffix, form in definition.get("fields", {}).items()
        if form.get("type") in TEXT_TYPES
    }
    return mirror | ({"fields": multi_fields} if multi_fields else {})
