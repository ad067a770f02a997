"""What the rewrite needs to know of an index, read from its mapping and settings."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

Json = dict[str, Any]

TAGS_KEY = "cfd"
COUNTERFACTUAL_TEXT = "counterfactual_text"
FACTUAL_TEXT = "factual_text"
TEXT_TYPES = frozenset({"text", "match_only_text", "annotated_text", "search_as_you_type"})
# The types that a field pattern in a text query reaches.
_SEARCHED_TYPES = TEXT_TYPES | {
    *("keyword", "constant_keyword", "wildcard", "boolean", "date", "date_nanos", "ip"),
    *("long", "integer", "short", "byte", "unsigned_long", "token_count", "version"),
    *("double", "float", "half_float", "scaled_float", "flattened"),
}


@dataclass(frozen=True)
class MappedField:
    """One entry of a mapping, objects and multi-fields included."""

    path: str
    definition: Mapping[str, Any]
    holder: str  # the innermost `nested` object around it, or "" for the document itself
    parent: str | None = None  # for a multi-field, the field whose value it indexes

    @property
    def type(self) -> str:
        return str(self.definition.get("type", "object"))

    @property
    def copy_to(self) -> list[str]:
        targets = self.definition.get("copy_to", [])
        return [targets] if isinstance(targets, str) else list(targets)


def mapped_fields(
    mapping: Mapping[str, Any], prefix: str = "", holder: str = ""
) -> Iterator[MappedField]:
    for name, definition in mapping.get("properties", {}).items():
        path = prefix + name
        yield MappedField(path, definition, holder)
        for suffix, multi_field in definition.get("fields", {}).items():
            yield MappedField(f"{path}.{suffix}", multi_field, holder, parent=path)
        inner_holder = path if definition.get("type") == "nested" else holder
        yield from mapped_fields(definition, f"{path}.", inner_holder)


def tags_path(holder: str) -> str:
    """The `nested` object that holds the passages of a document or of one of its nested objects."""
    return f"{holder}.{TAGS_KEY}" if holder else TAGS_KEY


def relative_path(path: str, holder: str) -> str:
    return path[len(holder) + 1 :] if holder else path


@dataclass(frozen=True)
class Passages:
    """The two fields that index a text field's counterfactual passages and its other ones."""

    path: str
    counterfactual: str
    factual: str


@dataclass(frozen=True)
class Field:
    """A field that a text query can search."""

    name: str
    type: str
    holder: str
    analyzer: str | None  # of queries; "" is the index's default; None if it can't be named
    passages: Passages | None = None
    unmirrored: bool = False  # holds tagged text, but was mapped after the set-up


@dataclass(frozen=True)
class Schema:
    """The searchable fields of one or more indices that are mapped alike."""

    indices: tuple[str, ...]
    fields: Mapping[str, Field]
    tagged: tuple[str, ...] = ()
    default_fields: tuple[str, ...] = ("*",)
    analysis: Mapping[str, Any] = field(default_factory=dict)
    # Ours. They never match, but a pattern takes them in: as clauses, and in blended statistics.
    tag_fields: Mapping[str, Field] = field(default_factory=dict)

    @classmethod
    def of(cls, index: str, description: Mapping[str, Any]) -> "Schema":
        """Read one index's entry in the reply to `GET /{index}`."""
        mapping = description.get("mappings", {})
        settings = description.get("settings", {}).get("index", {})
        analysis = settings.get("analysis", {})
        defaults = settings.get("query", {}).get("default_field", "*")
        tagged = tuple(mapping.get("_meta", {}).get(TAGS_KEY, {}).get("fields", ()))
        fields = dict(_searchable_fields(mapping, tagged, analysis))
        ours = {n: f for n, f in fields.items() if tagged and f.holder.split(".")[-1] == TAGS_KEY}
        return cls(
            (index,),
            {name: found for name, found in fields.items() if name not in ours},
            tagged,
            (defaults,) if isinstance(defaults, str) else tuple(defaults),
            analysis,
            ours,
        )

    def matching(self, pattern: str, *, with_ours: bool = False) -> list[Field]:
        """The fields that a name, or a pattern with `*`, stands for."""
        if "*" not in pattern:
            return [self.fields[pattern]] if pattern in self.fields else []
        fields = [*self.fields.values(), *(self.tag_fields.values() if with_ours else ())]
        matches = _compiled(pattern).fullmatch
        return [found for found in fields if matches(found.name)]


def matches_pattern(name: str, pattern: str) -> bool:
    return _compiled(pattern).fullmatch(name) is not None


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> re.Pattern[str]:
    # Atomic groups keep a pattern with many stars linear.
    first, *middle = map(re.escape, pattern.split("*"))
    last = f".*{middle.pop()}" if middle else ""
    expression = first + "".join(f"(?>.*?{part})" for part in middle) + last
    return re.compile(expression, re.DOTALL)


def _searchable_fields(
    mapping: Mapping[str, Any], tagged: tuple[str, ...], analysis: Mapping[str, Any]
) -> Iterator[tuple[str, Field]]:
    mapped = {entry.path: entry for entry in mapped_fields(mapping)}
    with_tagged_text = {
        path for name in tagged if name in mapped for path in (name, *mapped[name].copy_to)
    }
    for name, entry in mapped.items():
        if entry.type == "alias":
            entry = mapped.get(entry.definition["path"], entry)
        if entry.type not in _SEARCHED_TYPES:
            continue
        if entry.type not in TEXT_TYPES or not entry.definition.get("index", True):
            yield name, Field(name, entry.type, entry.holder, None)
            continue
        source = entry.parent or entry.path
        passages = _passages(entry, source, "")
        mirrored = passages.counterfactual in mapped
        yield (
            name,
            Field(
                name,
                entry.type,
                entry.holder,
                _search_analyzer(entry.definition, analysis),
                passages if mirrored else None,
                unmirrored=source in with_tagged_text and not mirrored,
            ),
        )
        if entry.type == "search_as_you_type":
            for size in range(2, int(entry.definition.get("max_shingle_size", 3)) + 1):
                suffix = f"._{size}gram"
                shingles = _passages(entry, source, suffix) if mirrored else None
                yield name + suffix, Field(name + suffix, entry.type, entry.holder, None, shingles)


def _passages(entry: MappedField, source: str, suffix: str) -> Passages:
    path = tags_path(entry.holder)
    base = f"{path}.{relative_path(source, entry.holder)}"
    suffix = entry.path[len(source) :] + suffix
    return Passages(path, f"{base}.{COUNTERFACTUAL_TEXT}{suffix}", f"{base}.{FACTUAL_TEXT}{suffix}")


def _search_analyzer(definition: Mapping[str, Any], analysis: Mapping[str, Any]) -> str:
    name = definition.get("search_analyzer") or definition.get("analyzer", "default")
    if name != "default":
        return str(name)
    inherits = "search_analyzer" not in definition
    return "default_search" if inherits and "default_search" in analysis.get("analyzer", {}) else ""
