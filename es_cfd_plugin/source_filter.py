"""Asking the engine for a document's texts and tags, and not the rest."""

from collections.abc import Iterable

from es_cfd_plugin.documents import TAGS_KEY


def source_filter(fields: Iterable[str]) -> dict[str, list[str]]:
    """Whole top-level fields: a narrower filter drops objects from lists, and positions count."""
    roots = {name.partition(".")[0] for name in (TAGS_KEY, *fields)}
    return {"includes": sorted(pattern for root in roots for pattern in (root, f"{root}.*"))}
