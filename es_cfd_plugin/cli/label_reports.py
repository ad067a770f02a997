"""The results on labelled sentences as tables: of the detector, and of the bias audit."""

from collections.abc import Iterator, Mapping
from typing import Any

from es_cfd_plugin.evaluation.detector import DetectorReport
from es_cfd_plugin.evaluation.text_table import TextTable

_MEASURES = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "mcc": "MCC",
    "accuracy": "accuracy",
}
_INTERVALS = "In brackets: 95% bootstrap intervals."
_POSITIONS_SHOWN = 10

Summaries = Mapping[str, Mapping[str, Any]]


def language_table(report: DetectorReport) -> TextTable:
    note = f"{_INTERVALS} ECE: expected calibration error."
    if report.unsupported:
        note += f" {report.unsupported} sentences are in no language of the model, so not flagged."
    return _calibrated("language", {"all": report.overall} | report.languages, note)


def detector_tables(report: DetectorReport) -> Iterator[TextTable]:
    yield language_table(report)
    yield _calibrated("clue", report.clues)
    rows = [
        [
            "missed" if mistake["label"] else "flagged",
            f"{mistake['probability']:.2f}",
            f"{mistake['sentence'][:300]}  ({mistake['place']})",
        ]
        for mistake in report.mistakes
    ]
    if rows:
        yield TextTable("Worst mistakes", ["", "probability", "sentence"], rows)


def bias_tables(summary: Mapping[str, Any]) -> Iterator[TextTable]:
    yield _methods("The whole set", summary["all"])
    if "positions" not in summary:
        return
    methods = list(summary["all"]["methods"])
    shares = summary["all"]["position_shares"]
    rows = [
        [
            *(name, str(own["rows"]), f"{own['positives']} ({shares[name]:.1%})"),
            f"{own['clue_coverage']:.1%}",
            *(f"{value:.3f}" for value in own["f1"].values()),
        ]
        for name, own in summary["positions"].items()
    ]
    header = ["position", "rows", "positives", "with a clue", *methods]
    note = "The rarer positions are in --json." * (len(rows) > _POSITIONS_SHOWN)
    yield TextTable("F1 by position", header, rows[:_POSITIONS_SHOWN], note)
    yield _methods("The balanced subset", summary["balanced"])
    rows = [
        [
            f"{max(step['position_shares'].values()):.1%}",
            str(step["documents"]),
            *(f"{own['f1']:.3f}" for own in step["methods"].values()),
        ]
        for step in summary["sweep"]
    ]
    header = ["commonest position's share", "documents", *methods]
    yield TextTable("F1 as the bias is taken out", header, rows)


def _methods(name: str, own: Mapping[str, Any]) -> TextTable:
    title = f"{name}: {own['positives']:,} positives in {own['rows']:,} rows"
    rows = [[method, *_measures(measures)] for method, measures in own["methods"].items()]
    note = f"{own['clue_coverage']:.1%} of the positives hold a clue. {_INTERVALS}"
    return TextTable(title, ["flagging by", *_MEASURES.values()], rows, note)


def _calibrated(heading: str, summaries: Summaries, note: str = "") -> TextTable:
    rows = [
        [
            name,
            str(own["sentences"]),
            str(own["counterfactual"]),
            *_measures(own),
            f"{own['ece']:.3f}",
        ]
        for name, own in summaries.items()
    ]
    return TextTable("", [heading, "sentences", "positive", *_MEASURES.values(), "ECE"], rows, note)


def _measures(summary: Mapping[str, Any]) -> Iterator[str]:
    for measure in _MEASURES:
        if summary[measure] is None:
            yield "-"
        else:
            low, high = summary["intervals"][measure]
            yield f"{summary[measure]:.3f} ({low:.2f}-{high:.2f})"
