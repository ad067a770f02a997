"""Set an index up for tags, and read its set-up back."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from es_cfd_plugin.cluster import Cluster, ClusterError, url_path
from es_cfd_plugin.errors import CfdError
from es_cfd_plugin.layout import Setup
from es_cfd_reranker.languages import STEMMERS
from es_cfd_reranker.schema import (
    COUNTERFACTUAL_TEXT,
    FACTUAL_TEXT,
    TAGS_KEY,
    TEXT_TYPES,
    Json,
    MappedField,
    mapped_fields,
    relative_path,
    tags_path,
)

FORMAT_VERSION = 1
# When this process last changed a mapping. Whatever it cached before then is out of date.
last_set_up = float("-inf")

# Single characters are indexed so that a one-character query finds them. Longer queries use
# pairs only, or they would match every text that shares one kana. Phrases need the positions
# of the indexed form.
_JAPANESE_FIELD = {
    "analyzer": "cfd_japanese",
    "search_analyzer": "cfd_japanese_search",
    "search_quote_analyzer": "cfd_japanese",
}
_JAPANESE_ANALYSIS = {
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
_SUMMARY = {
    "language": {"type": "keyword"},
    "counterfactual": {"type": "boolean"},
    "probability": {"type": "float"},
    "clues": {"type": "keyword", "ignore_above": 256},
    "model": {"type": "keyword", "ignore_above": 256},
}
_COPIED_PARAMETERS = ("analyzer", "search_analyzer", "search_quote_analyzer", "max_shingle_size")


def index_path(index: str) -> str:
    if not index.strip():
        raise CfdError("The index name is empty. Name an index, an alias or a pattern.")
    return url_path(index)


def describe(cluster: Cluster, index: str) -> dict[str, Json]:
    """Mappings, settings and aliases of each index behind a name; empty if there is none."""
    try:
        return dict(
            cluster.request("GET", index_path(index), params={"ignore_unavailable": "true"})
        )
    except ClusterError as error:
        if error.status == 404:
            return {}
        raise


def set_up(
    cluster: Cluster,
    index: str,
    fields: Sequence[str],
    settings: Mapping[str, Any],
    language: str | None,
    *,
    create: bool = True,
) -> Setup:
    """Make an index, or every index behind an alias, ready for tags on `fields`.

    A missing index or field is created with an analyzer for `language`, or refused if `create`
    is false. Existing fields keep their mapping, and fields set up earlier stay set up.
    Pass each tagged record through the result's `document` before writing it.
    """
    global last_set_up
    described = describe(cluster, index)
    if not described:
        if not create:
            raise CfdError(f"There is no index {index!r}. Check its name and the cluster's URL.")
        _create_index(cluster, index, language)
        described = describe(cluster, index)
    # Every index is checked before any is changed.
    updates = {
        name: mapping_update(name, description, fields, settings, language, create=create)
        for name, description in described.items()
    }
    _check_nested_queries_allowed(cluster, index)
    for name, update in updates.items():
        try:
            cluster.request("PUT", f"{index_path(name)}/_mapping", update)
        except ClusterError as error:
            if error.status != 400:
                raise
            raise CfdError(f"Index {name!r} can't take the mapping for tags: {error}") from error
    last_set_up = time.monotonic()
    setup = read_setup(cluster, index)
    if setup is None:
        raise CfdError(f"Index {index!r} changed while it was being set up. Try again.")
    return setup


def read_setup(cluster: Cluster, index: str) -> Setup | None:
    """The set-up of the index that writes to this name go to, or None if it has none."""
    return write_setup(index, describe(cluster, index))


def write_setup(index: str, described: Mapping[str, Json]) -> Setup | None:
    """`read_setup` on a reply of `describe`."""
    if not described:
        return None

    def rank(name: str) -> tuple[bool, str]:
        # A data stream writes to its newest backing index, which sorts last.
        alias = described[name].get("aliases", {}).get(index, {})
        return bool(alias.get("is_write_index")), name

    name = max(described, key=rank)
    return setup_of(name, described[name])


def setup_of(index: str, description: Mapping[str, Any]) -> Setup | None:
    """The set-up of one concrete index, from its entry in `describe`."""
    mapping = description.get("mappings", {})
    recorded = mapping.get("_meta", {}).get(TAGS_KEY)
    if recorded is None:
        return None
    version = recorded.get("format") if isinstance(recorded, dict) else None
    if version != FORMAT_VERSION:
        raise CfdError(
            f"Index {index!r} holds tags in format {version}, and this es-cfd-plugin reads format "
            f"{FORMAT_VERSION}. Use the version that wrote them."
        )
    mapped = {entry.path: entry for entry in mapped_fields(mapping)}
    fields = tuple(name for name in recorded["fields"] if name in mapped)
    joined = _joined_fields(mapped, fields)
    holders = {name: mapped[name].holder for name in (*fields, *sorted(joined))}
    return Setup(fields, recorded["settings"], holders, frozenset(joined))


def mapping_update(
    index: str,
    description: Mapping[str, Any],
    fields: Sequence[str],
    settings: Mapping[str, Any],
    language: str | None = None,
    *,
    create: bool = True,
) -> Json:
    """The body of `PUT _mapping` that sets up an index or template with this description."""
    mapping = description.get("mappings", {})
    mapped = {entry.path: entry for entry in mapped_fields(mapping)}
    earlier = setup_of(index, description)
    tagged = list(dict.fromkeys([*(earlier.fields if earlier else ()), *fields]))
    update: Json = {}
    for name in tagged:
        if name not in mapped and create:
            mapped[name] = _new_field(name, mapped, description, language)
            _put(update, name, dict(mapped[name].definition), mapped)
        if problem := _problem(name, mapped):
            raise CfdError(f"Field {name!r} of index {index!r} can't be tagged: {problem}")
    joined = _joined_fields(mapped, tagged)
    targets = _text_targets(mapped, tagged)
    for holder in {"", *(mapped[name].holder for name in tagged)}:
        path = tags_path(holder)
        if path in mapped and not (earlier and mapped[path].type == "nested"):
            raise CfdError(
                f"Index {index!r} already has a field {path!r}, where tags would go. "
                "Reindex without it, or use a new index."
            )
        # Only `nested` keeps our fields out of searches over all fields.
        _put(update, path, {"type": "nested", "dynamic": "false"}, mapped)
    for name in tagged:
        for key, definition in _SUMMARY.items():
            _put(update, f"{TAGS_KEY}.{name}.{key}", definition, mapped)
    for name in {*tagged, *joined}:
        for key in (COUNTERFACTUAL_TEXT, FACTUAL_TEXT):
            mirror = _mirror(mapped[name].definition)
            if copies := [target for target in mapped[name].copy_to if target in targets]:
                mirror["copy_to"] = [_passages_path(mapped[target], key) for target in copies]
            _put(update, _passages_path(mapped[name], key), mirror, mapped)
    recorded = {"format": FORMAT_VERSION, "fields": tagged, "settings": dict(settings)}
    # The engine replaces `_meta` whole.
    return {"_meta": {**mapping.get("_meta", {}), TAGS_KEY: recorded}, **update}


def _create_index(cluster: Cluster, index: str, language: str | None) -> None:
    # Fields are added afterwards, so that those of a matching index template win.
    body = {"settings": {"analysis": _JAPANESE_ANALYSIS}} if language == "ja" else {}
    try:
        cluster.request("PUT", index_path(index), body)
    except ClusterError as error:
        if "resource_already_exists_exception" not in str(error.body):
            raise


def _check_nested_queries_allowed(cluster: Cluster, index: str) -> None:
    probe = {"nested": {"path": TAGS_KEY, "query": {"match_all": {}}, "ignore_unmapped": True}}
    try:
        cluster.request("POST", f"{index_path(index)}/_search", {"size": 0, "query": probe})
    except ClusterError as error:
        # Any other failure, such as a key that may write but not search, says nothing of this.
        if "allow_expensive_queries" in str(error.body):
            raise CfdError(
                "The ranking uses `nested` queries, which this cluster refuses. "
                "Set search.allow_expensive_queries to true."
            ) from error


def _new_field(
    name: str,
    mapped: Mapping[str, MappedField],
    description: Mapping[str, Any],
    language: str | None,
) -> MappedField:
    analyzers = description.get("settings", {}).get("index", {}).get("analysis", {})
    definition = {"type": "text"}
    if language == "ja" and "cfd_japanese" in analyzers.get("analyzer", {}):
        definition |= _JAPANESE_FIELD
    elif language in STEMMERS:
        definition["analyzer"] = STEMMERS[language]
    nested = [entry.path for entry in _ancestors(name, mapped) if entry.type == "nested"]
    return MappedField(name, definition, max(nested, key=len, default=""))


def _ancestors(name: str, mapped: Mapping[str, MappedField]) -> list[MappedField]:
    return [entry for path, entry in mapped.items() if name.startswith(f"{path}.")]


def _holds_text(entry: MappedField) -> bool:
    forms = [entry.definition, *entry.definition.get("fields", {}).values()]
    return any(form.get("type") in TEXT_TYPES and form.get("index", True) for form in forms)


def _problem(name: str, mapped: Mapping[str, MappedField]) -> str | None:
    """Why searches on this field could not be demoted, and what to do."""
    if TAGS_KEY in name.split("."):
        return f"the name {TAGS_KEY!r} is kept for tags. Rename the field."
    if name not in mapped:
        texts = [path for path, entry in mapped.items() if _holds_text(entry) and not entry.parent]
        known = [path for path in texts if TAGS_KEY not in path.split(".")]
        return f"it is not in the mapping. The text fields are: {', '.join(known) or 'none'}."
    entry = mapped[name]
    if original := entry.parent or entry.definition.get("path"):
        return f"it has no value of its own. Tag {original!r}, which covers it."
    if sources := [path for path, other in mapped.items() if name in other.copy_to]:
        return f"copy_to fills it. Tag its sources, which covers it: {', '.join(sources)}."
    if not _holds_text(entry) and not _text_targets(mapped, [name]):
        return f"it is mapped as {entry.type}, not as searchable text. Add a text multi-field."
    for outer in _ancestors(name, mapped):
        if outer.type not in ("object", "nested") or not outer.definition.get("enabled", True):
            return f"{outer.path!r} does not index the fields inside it. Reindex it as an object."
        if outer.definition.get("include_in_parent") or outer.definition.get("include_in_root"):
            return (
                f"{outer.path!r} is also indexed in its parent, which would expose the tags to "
                "searches over all fields. Reindex without include_in_parent and include_in_root."
            )
    if missing := [target for target in entry.copy_to if target not in mapped]:
        return f"its copy_to target {missing[0]!r} is not mapped yet. Map it first."
    for other in _joined_fields(mapped, [name]):
        if mapped[other].holder != entry.holder:
            return (
                f"copy_to joins it with {other!r} across the edge of a nested object, where tags "
                "can't follow. Remove that copy_to and search the fields with multi_match."
            )
    return None


def _text_targets(mapped: Mapping[str, MappedField], tagged: Sequence[str]) -> set[str]:
    targets = {target for name in tagged for target in mapped[name].copy_to}
    return {target for target in targets if target in mapped and _holds_text(mapped[target])}


def _joined_fields(mapped: Mapping[str, MappedField], tagged: Sequence[str]) -> set[str]:
    targets = _text_targets(mapped, tagged)
    return targets | {path for path, entry in mapped.items() if targets.intersection(entry.copy_to)}


def _passages_path(entry: MappedField, key: str) -> str:
    return f"{tags_path(entry.holder)}.{relative_path(entry.path, entry.holder)}.{key}"


def _mirror(definition: Mapping[str, Any]) -> Json:
    """A field that analyzes passages as `definition` does the whole text. It never scores."""
    as_you_type = definition.get("type") == "search_as_you_type"
    mirror: Json = {"type": "search_as_you_type" if as_you_type else "text", "norms": False}
    if definition.get("type") in TEXT_TYPES:
        mirror |= {key: definition[key] for key in _COPIED_PARAMETERS if key in definition}
    multi_fields = {
        suffix: _mirror(form)
        for suffix, form in definition.get("fields", {}).items()
        if form.get("type") in TEXT_TYPES
    }
    return mirror | ({"fields": multi_fields} if multi_fields else {})


def _put(update: Json, path: str, definition: Json, mapped: Mapping[str, MappedField]) -> None:
    """Place a definition at a dotted path, restating `nested` on the way as the engine asks."""
    parts = path.split(".")
    node = update
    for depth, part in enumerate(parts, 1):
        node = node.setdefault("properties", {}).setdefault(part, {})
        existing = mapped.get(".".join(parts[:depth]))
        if existing and existing.type == "nested":
            node["type"] = "nested"
    node.update(definition)
