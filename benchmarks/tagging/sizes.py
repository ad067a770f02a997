"""From one review to a million, and from one sentence to a megabyte."""

import subprocess
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from benchmarks.harness import ES_CFD, megabytes, run_command, seconds
from benchmarks.tagging.reviews import write_json_lines
from es_cfd_plugin import Tagger


def command_seconds(*arguments: object, runs: int = 3) -> float:
    return median(seconds(lambda: run_command(*arguments)) for _ in range(runs))


def small_and_long(reviews: Sequence[str], scratch: Path) -> dict[str, str]:
    tagger = Tagger(device="cpu")
    one = sorted(seconds(partial(tagger.tag, text)) * 1000 for text in reviews[:1000])
    first = write_json_lines(scratch / "one.jsonl", reviews[:1])
    figures = {
        "one review from Python, median": f"{median(one):.2f} ms",
        "the same, 95th percentile": f"{one[len(one) * 95 // 100]:.1f} ms",
        "`es-cfd tag` of one review": f"{command_seconds('tag', first, '--device', 'cpu'):.2f} s",
    }
    joined = " ".join(reviews)
    for kind, text in (("", joined), (" with no punctuation", _unpunctuated(joined))):
        times = (seconds(partial(tagger.tag, _cut(text, size))) for size in (10**5, 10**6))
        figures[f"one review of 0.1 / 1 MB{kind}"] = " / ".join(f"{t:.2f}" for t in times) + " s"
    return figures


def _unpunctuated(text: str) -> str:
    return "".join(letter for letter in text if letter.isalnum() or letter == " ")


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def long_run(reviews: Sequence[str], count: int, scratch: Path) -> Iterator[tuple[str, ...]]:
    """One `es-cfd tag`, with the time and peak memory at a tenth of the way, half and the end."""
    path = write_json_lines(scratch / "long.jsonl", islice(cycle(reviews), count))
    marks = {count // 10, count // 2, count}
    began, peak = time.perf_counter(), 0.0
    with subprocess.Popen(
        [ES_CFD, "tag", path, "--device", "cpu"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout
        for done, _ in enumerate(process.stdout, 1):
            if done % 1000 == 0:
                peak = max(peak, megabytes(process.pid))
            if done in marks:
                yield f"{done:,}", f"{time.perf_counter() - began:.0f} s", f"{peak:.0f} MB"
