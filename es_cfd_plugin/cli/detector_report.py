"""A detector's results as text."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from es_cfd_plugin.cli.terminal import printable
from es_cfd_plugin.evaluation.detector import DetectorReport

_MEASURES = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "mcc": "MCC",
    "accuracy": "accuracy",
}
# The columns with their intervals; a narrower terminal scrolls rather than loses digits.
_WIDTH = 140


def print_languages(report: DetectorReport) -> None:
    _print_table("language", {"all": report.overall} | report.languages)


def print_report(report: DetectorReport) -> None:
    print_languages(report)
    _print_table("clue", report.clues)
    console = Console(soft_wrap=True, markup=False, highlight=False, emoji=False)
    console.print("In brackets: 95% bootstrap intervals. ECE: expected calibration error.")
    if report.unsupported:
        console.print(
            f"{report.unsupported} sentences are in no language of the model, so not flagged."
        )
    if report.mistakes:
        console.print("\nWorst mistakes", style="bold")
    for mistake in report.mistakes:
        kind = "missed" if mistake["label"] else "flagged"
        line = f"{kind:8}{mistake['probability']:.2f}  {mistake['sentence'][:300]}"
        console.print(printable(f"{line}  ({mistake['place']})"))


def _print_table(heading: str, summaries: Mapping[str, Mapping[str, Any]]) -> None:
    table = Table(
        heading, "sentences", "positive", *_MEASURES.values(), "ECE", box=None, pad_edge=False
    )
    for name, summary in summaries.items():
        counts = str(summary["sentences"]), str(summary["counterfactual"])
        measures = (_with_interval(summary, measure) for measure in _MEASURES)
        table.add_row(Text(printable(name)), *counts, *measures, f"{summary['ece']:.3f}")
    Console(width=_WIDTH).print(table, "")


def _with_interval(summary: Mapping[str, Any], measure: str) -> str:
    if summary[measure] is None:
        return "-"
    low, high = summary["intervals"][measure]
    return f"{summary[measure]:.3f} ({low:.2f}-{high:.2f})"
