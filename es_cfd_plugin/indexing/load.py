"""The stages of a load: read, skip what is done, tag, write."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import orjson

from es_cfd_ingest.sentences import split_sentences
from es_cfd_plugin import bulk, mapping
from es_cfd_plugin.cluster import Cluster, ClusterError, url_path
from es_cfd_plugin.documents import TAGS_KEY, field_texts, with_tags
from es_cfd_plugin.errors import CfdError
from es_cfd_plugin.files import Reject, RejectsFile, Row, Sources, read_rows
from es_cfd_plugin.freshness import Freshness
from es_cfd_plugin.indexing.field_types import mapping_for
from es_cfd_plugin.indexing.ids import Ids
from es_cfd_plugin.indexing.names import with_storable_names
from es_cfd_plugin.layout import Setup
from es_cfd_plugin.parallel import in_chunks
from es_cfd_plugin.tagging import Tagger

logger = logging.getLogger(__name__)

# Elasticsearch 9 takes 50,000 objects in a document's arrays, and clues count too.
MAX_SENTENCES = 25_000
_KEPT_REJECTS = 100
_CHUNK_BYTES = 2_000_000
# Counted for each record, which holds a chunk to 1,000 of them.
_RECORD_BYTES = 2_000
_FORBIDDEN = 403


@dataclass
class IndexReport:
    """What became of the records: `read` is `indexed` + `unchanged` + `rejected`."""

    read: int = 0
    tagged: int = 0
    indexed: int = 0
    unchanged: int = 0
    rejected: int = 0
    first_rejects: list[Reject] = field(default_factory=list)
    rejects_file: Path | None = None

    def __str__(self) -> str:
        counts = ("read", "tagged", "indexed", "unchanged", "rejected")
        return ", ".join(f"{getattr(self, name)} {name}" for name in counts)


def index(
    sources: Sources,
    index: str,
    *,
    cluster: Any = None,
    fields: str | Sequence[str] = ("text",),
    id_field: str | None = None,
    tagger: Tagger | None = None,
    rejects: str | PathLike[str] | None = None,
    on_reject: Callable[[Reject], None] | None = None,
    on_progress: Callable[[int], None] | None = None,
    **file_options: Any,
) -> IndexReport:
    """Tag records and write them to an index, which is created if it is missing.

    `sources` is a file, several files or an iterable of dicts, and `file_options` are those of
    `read_rows`. `cluster` is a URL or a client; by default it is the local engine. A record that
    can't be read or stored goes to `on_reject` and to the file `rejects`, and the rest go on.
    Calling it again writes only what is missing or has changed.
    """
    if index == "_all" or {"*", ","} & set(index):
        raise CfdError(f"{index!r} names several indices. Give one index or alias to write to.")
    fields = (fields,) if isinstance(fields, str) else tuple(dict.fromkeys(fields))
    if not fields:
        raise CfdError("Name at least one text field to tag.")
    cluster = Cluster.of(cluster)
    described = mapping.describe(cluster, index)
    spellings = [
        name for each in described.values() for name in _mapping(each).get("properties", ())
    ]
    rows = read_rows(sources, fields, id_field=id_field, spellings=spellings, **file_options)
    load = _Load(cluster, index, tagger or Tagger(), rejects, on_reject, on_progress)
    with closing(load), closing(Ids(id_field)) as ids:
        load.run(load.admitted(rows, ids, fields), fields, is_new=not described)
    return load.report


def _mapping(description: dict[str, Any]) -> dict[str, Any]:
    return description.get("mappings") or {}


class _Load:
    """Each stage is a generator, so reading, tagging and writing overlap in bounded memory."""

    def __init__(
        self,
        cluster: Cluster,
        index: str,
        tagger: Tagger,
        rejects: str | PathLike[str] | None,
        on_reject: Callable[[Reject], None] | None,
        on_progress: Callable[[int], None] | None,
    ) -> None:
        self._cluster = cluster
        self._index = index
        self._tagger = tagger
        self._rejects_file = None if rejects is None else RejectsFile(rejects)
        self._on_reject = on_reject
        self._on_progress = on_progress
        self.report = IndexReport()

    def close(self) -> None:
        if self._rejects_file:
            self._rejects_file.close()
            self.report.rejects_file = self._rejects_file.path

    def admitted(
        self, rows: Iterable[Row | Reject], ids: Ids, fields: tuple[str, ...]
    ) -> Iterator[Row]:
        """The rows that can be stored, each with its id."""
        for read in rows:
            self.report.read += 1
            row = ids.assign(read) if isinstance(read, Row) else read
            if row is None:
                self.report.unchanged += 1
            elif isinstance(row, Reject):
                self._reject(row)
            elif _has_too_many_sentences(row, fields):
                self._reject(row.rejected(f"it has more than {MAX_SENTENCES:,} sentences"))
            else:
                yield row._replace(record=with_storable_names(row.record, fields))
            if self._on_progress:
                self._on_progress(self.report.read)

    def run(self, rows: Iterator[Row], fields: tuple[str, ...], *, is_new: bool) -> None:
        chunks = filter(None, in_chunks(rows, _size, _CHUNK_BYTES))
        # The index is touched only once the input has proved readable.
        sample = next(chunks, None)
        if sample is None:
            return
        setup = self._set_up(sample, fields, is_new=is_new)
        freshness = Freshness(setup.fields, self._tagger.settings)
        due = chain.from_iterable(
            chunk if is_new else self._not_yet_stored(chunk, setup, freshness)
            for chunk in chain([sample], chunks)
        )
        actions = self._tagged(due, setup, freshness)
        for row, _, error in bulk.write(self._cluster, self._index, actions):
            if error is None:
                self.report.indexed += 1
            else:
                self._reject(row.rejected(error))
        self._if_allowed("_refresh")

    def _set_up(self, sample: list[Row], fields: tuple[str, ...], *, is_new: bool) -> Setup:
        records = [row.record for row in sample]
        texts = (field_texts(record, name) for record in records for name in fields)
        language = self._tagger.main_language(filter(None, texts))
        setup = mapping.set_up(self._cluster, self._index, fields, self._tagger.settings, language)
        if is_new:
            logger.info("Created index %s for text in %s", self._index, language)
        for name, description in mapping.describe(self._cluster, self._index).items():
            if update := mapping_for(records, _mapping(description), is_new=is_new):
                try:
                    self._cluster.request("PUT", url_path(name, "_mapping"), update)
                except ClusterError as error:
                    # Another load came first, or some record is over a limit and will fail alone.
                    if error.status != 400:
                        raise
                    logger.warning("The engine will choose the types of new fields. %s", error)
        return setup

    def _not_yet_stored(self, chunk: list[Row], setup: Setup, freshness: Freshness) -> list[Row]:
        reply = self._if_allowed("_mget", {"ids": [row.id for row in chunk]})
        if reply is None:
            return chunk
        due = []
        for row, found in zip(chunk, reply["docs"], strict=True):
            stored = found.get("_source")
            tags = freshness.current_tags(row.record, stored.get(TAGS_KEY)) if stored else None
            if tags is not None and setup.document(with_tags(row.record, tags)) == stored:
                self.report.unchanged += 1
            else:
                due.append(row)
        return due

    def _tagged(
        self, rows: Iterable[Row], setup: Setup, freshness: Freshness
    ) -> Iterator[bulk.Action[Row]]:
        with_tagger: deque[Row] = deque()

        def records() -> Iterator[dict[str, Any]]:
            for row in rows:
                with_tagger.append(row)
                yield row.record

        for record in self._tagger.tag_records(records(), setup.fields):
            row = with_tagger.popleft()
            self.report.tagged += bool(record[TAGS_KEY])
            document = setup.document(freshness.stamp(record))
            yield bulk.Action({"index": {"_id": row.id}}, document, row)

    def _if_allowed(self, endpoint: str, body: Any = None) -> Any:
        """A request that a load can do without, should its credentials only allow writing."""
        try:
            return self._cluster.request("POST", url_path(self._index, endpoint), body)
        except ClusterError as error:
            if error.status != _FORBIDDEN:
                raise
            return None

    def _reject(self, reject: Reject) -> None:
        self.report.rejected += 1
        if len(self.report.first_rejects) < _KEPT_REJECTS:
            self.report.first_rejects.append(reject)
        if self._on_reject:
            self._on_reject(reject)
        if self._rejects_file:
            self._rejects_file.write(reject)


def _size(row: Row) -> int:
    return max(len(orjson.dumps(row.record)), _RECORD_BYTES)


def _has_too_many_sentences(row: Row, fields: Sequence[str]) -> bool:
    found = filter(None, (field_texts(row.record, name) for name in fields))
    texts = [text for each in found for text in ([each] if isinstance(each, str) else each)]
    if sum(map(len, texts)) <= MAX_SENTENCES:
        return False
    return sum(len(split_sentences(text, "en")) for text in texts) > MAX_SENTENCES
