"""Ask the engine how it analyzes query texts, and remember the answers."""

import threading
from collections.abc import Iterator, Mapping
from typing import Any

from cachetools import TTLCache

from es_cfd_plugin.cluster import Cluster, ClusterError, url_path
from es_cfd_reranker import Analysis, AnalysisKey, read_analysis
from es_cfd_reranker.languages import STEMMERS

# Synonyms can be reloaded with no sign in the index's settings.
_SECONDS_KEPT = 60
# An index's analyzers can't change unless its settings do, and those are part of the key.
_SECONDS_KEPT_BY_WORD = 24 * 3600
_CHARACTERS_KEPT = 200_000
# These treat the text between two spaces alike, whatever stands around it.
_LOCAL_ANALYZERS = {*STEMMERS.values(), "standard", "simple", "whitespace", "stop", "cjk"}
_LOCAL_TOKENIZERS = {"standard", "whitespace", "letter", "lowercase"}
_LOCAL_FILTERS = {
    *("lowercase", "stemmer", "snowball", "porter_stem", "kstem"),
    *("german_normalization", "cjk_width", "cjk_bigram"),
}

_Tokens = list[dict[str, Any]]


class Analyzer:
    """Analyses by key, each valid for one `version` of an index. Threads may share it.

    Where an analyzer takes words one by one, so does the cache: a new query made of known words
    needs no look-up.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._lock = threading.Lock()
        self._texts: TTLCache[object, tuple[int, Analysis | None]] = TTLCache(
            _CHARACTERS_KEPT, _SECONDS_KEPT, getsizeof=_size
        )
        self._pieces: TTLCache[object, tuple[int, _Tokens]] = TTLCache(
            _CHARACTERS_KEPT, _SECONDS_KEPT_BY_WORD, getsizeof=_size
        )

    def cached(self, key: AnalysisKey, version: object) -> Analysis | None:
        """Raises KeyError if the engine has to be asked."""
        with self._lock:
            if (kept := self._texts.get((version, key))) is not None:
                return kept[1]
            pieces = [
                (offset, self._pieces[version, key.analyzer, piece][1])
                for offset, piece in _pieces(key.text)
            ]
        tokens: _Tokens = []
        for offset, own in pieces:
            position = tokens[-1]["position"] + 1 if tokens else 0
            tokens += [_moved(token, offset, position) for token in own]
        return self._keep(key, version, read_analysis(key.text, tokens))

    def look_up(
        self, key: AnalysisKey, version: object, settings: Mapping[str, Any]
    ) -> Analysis | None:
        """None if the engine refuses: the text is too long, or the key lacks the privilege."""
        body = {"text": key.text} | ({"analyzer": key.analyzer} if key.analyzer else {})
        try:
            reply = self._cluster.request("POST", url_path(key.index_name, "_analyze"), body)
        except ClusterError as error:
            if error.status not in (400, 403, 404, 500):
                raise
            return self._keep(key, version, None)
        if _is_local(key.analyzer or "default", settings):
            self._keep_pieces(key, version, reply["tokens"])
        return self._keep(key, version, read_analysis(key.text, reply["tokens"]))

    def _keep(self, key: AnalysisKey, version: object, found: Analysis | None) -> Analysis | None:
        if len(key.text) < _CHARACTERS_KEPT // 10:
            with self._lock:
                self._texts[version, key] = len(key.text), found
        return found

    def _keep_pieces(self, key: AnalysisKey, version: object, tokens: _Tokens) -> None:
        remaining = tokens[::-1]
        for offset, piece in _pieces(key.text):
            own: _Tokens = []
            while remaining and remaining[-1]["start_offset"] < offset + _utf16_length(piece):
                own.append(remaining.pop())
            if len(piece) < _CHARACTERS_KEPT // 10:
                alone = [_moved(token, -offset, -own[0]["position"]) for token in own]
                with self._lock:
                    self._pieces[version, key.analyzer, piece] = len(piece), alone


def _size(entry: tuple[int, object]) -> int:
    return entry[0] + 1


def _utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """The stretches between spaces, each with its offset as the engine counts it."""
    offset = 0
    for piece in text.split(" "):
        if piece:
            yield offset, piece
        offset += _utf16_length(piece) + 1


def _moved(token: dict[str, Any], offset: int, position: int) -> dict[str, Any]:
    return token | {
        "start_offset": token["start_offset"] + offset,
        "end_offset": token["end_offset"] + offset,
        "position": token["position"] + position,
    }


def _is_local(name: str, settings: Mapping[str, Any]) -> bool:
    own = settings.get("analyzer", {}).get(name)
    if own is None:
        return name == "default" or name in _LOCAL_ANALYZERS
    if own.get("type", "custom") != "custom" or own.get("char_filter"):
        return False
    filters = own.get("filter", [])
    definitions = settings.get("filter", {})
    types = {definitions.get(f, {}).get("type", f) for f in filters}
    is_built_in = own.get("tokenizer") not in settings.get("tokenizer", {})
    return is_built_in and own.get("tokenizer") in _LOCAL_TOKENIZERS and types <= _LOCAL_FILTERS
