"""Telling whether a stored document's tags would come out the same again."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from es_cfd_ingest.tagger import text_hash
from es_cfd_plugin.documents import TAGS_KEY, Record, field_texts


class Freshness:
    """Marks tags with the settings that made them, since those of an index may change."""

    def __init__(self, fields: Sequence[str], settings: Mapping[str, Any]) -> None:
        self._fields = fields
        # Where the model was loaded from makes no difference to a tag.
        deciding = {name: value for name, value in settings.items() if name != "source"}
        encoded = orjson.dumps(deciding, option=orjson.OPT_SORT_KEYS)
        self._digest = hashlib.sha256(encoded).hexdigest()[:8]

    def stamp(self, tagged: Record) -> Record:
        """Mark, in place, a record that a tagger with these settings has just tagged."""
        for tag in tagged[TAGS_KEY].values():
            tag["settings"] = self._digest
        return tagged

    def current_tags(self, record: Mapping[str, Any], stored: Any) -> Record | None:
        """The tags in `stored`, a document's `cfd`, if they are right for this record's texts."""
        tags = {}
        for field in self._fields:
            texts = field_texts(record, field)
            if texts is None:
                continue
            tag = stored.get(field) if isinstance(stored, dict) else None
            if not isinstance(tag, dict) or "sentences" not in tag:
                return None
            if (tag.get("settings"), tag.get("hash")) != (self._digest, text_hash(texts)):
                return None
            tags[field] = tag
        return tags
