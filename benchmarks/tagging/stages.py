"""Where the time goes, on one core."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.harness import seconds
from es_cfd_ingest.runtimes.onnx import OnnxRuntime
from es_cfd_ingest.scorer import Scorer
from es_cfd_ingest.screen import Screen
from es_cfd_ingest.tagger import TextTagger
from es_cfd_plugin import Tagger, read_records

_WATCHED = [(TextTagger, "_outline"), (Screen, "score"), (Scorer, "read"), (OnnxRuntime, "run")]


def stage_shares(path: Path) -> dict[str, str]:
    spent: dict[str, float] = dict.fromkeys((name for _, name in _WATCHED), 0.0)
    given: Counter[str] = Counter()

    def watched(method: Callable[..., Any]) -> Callable[..., Any]:
        def timed(self: object, items: Any, *others: Any) -> Any:
            began = time.perf_counter()
            result = method(self, items, *others)
            spent[method.__name__] += time.perf_counter() - began
            given[method.__name__] += len(items)
            return result

        return timed

    tagger = Tagger(device="cpu", cores=1)
    records: list[Any] = []
    reading = seconds(lambda: records.extend(read_records([path], ["text"])))
    with ExitStack() as patches:
        for owner, name in _WATCHED:
            patches.enter_context(patch.object(owner, name, watched(getattr(owner, name))))
        tagging = seconds(lambda: sum(map(len, tagger.tag_as_json_lines(records))))
    stages = {
        "reading": reading,
        "language, sentences, clues": spent["_outline"],
        "screen": spent["score"],
        "tokenizing, batching": spent["read"] - spent["run"],
        "network": spent["run"],
        "scopes, writing": tagging - spent["_outline"] - spent["score"] - spent["read"],
    }
    return {
        **{stage: f"{part / (reading + tagging):.0%}" for stage, part in stages.items()},
        "*sentences that reach the network*": f"{given['read'] / given['score']:.1%}",
    }
