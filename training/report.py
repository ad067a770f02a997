"""Print the model card's tables for a model, on the test sets or the validation sets."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from es_cfd_plugin import Tagger, evaluate_detector
from training.datasets import AMCD, LANGUAGES, Row, Sources, written, written_test


def sets(sources: Sources, split: str) -> Iterator[tuple[str, Iterable[Row]]]:
    for name in AMCD:
        yield f"AMCD {name}", sources.amcd(name, split)
    yield "en, real reviews", sources.clothing_whole(split)
    yield "de, real reviews and news", sources.german_plain(split)
    yield "ja, real reviews", sources.japanese_plain(split)
    if split == "valid":
        yield "AMCD DE, relabelled", sources.amcd_german_relabelled(split)
        yield from (
            (f"{code}, written", written(code, split) + written(code, split, "extra"))
            for code in LANGUAGES
        )
    else:
        for name in ("ordinary", "contrast"):
            yield from ((f"{code}, written {name}", written_test(name, code)) for code in LANGUAGES)
        yield "SemEval subtask 1", sources.semeval(split)


def table_row(name: str, summary: dict[str, Any]) -> str:
    def figure(measure: str) -> str:
        return "-" if summary[measure] is None else f"{summary[measure]:.3f}"

    low, high = summary["intervals"]["mcc"] or (0, 0)
    cells = [name, f"{summary['counterfactual']} of {summary['sentences']}"]
    cells += [figure("precision"), figure("recall"), figure("accuracy")]
    cells += [f"{figure('mcc')} ({low:.2f} to {high:.2f})", figure("ece")]
    return f"| {' | '.join(cells)} |"


def span_overlap(sources: Sources, tagger: Tagger) -> str:
    """Mean F1 over characters, of the scopes against antecedent and consequent together."""

    def f1(found: Iterable[Any], gold: Iterable[Any]) -> float:
        ours, theirs = ({at for a, b in spans for at in range(a, b)} for spans in (found, gold))
        return 2 * len(ours & theirs) / (len(ours) + len(theirs))

    rows = sources.semeval_spans("test")
    tags = tagger.tag_many(sentence for sentence, _ in rows)
    ours, whole = [], []
    for (sentence, gold), tag in zip(rows, tags, strict=True):
        if tag["counterfactual"]:
            ours.append(f1((span for part in tag["sentences"] for span in part["scopes"]), gold))
            whole.append(f1([(0, len(sentence))], gold))
    return (
        f"SemEval subtask 2: {len(ours)} of {len(rows)} flagged. On those, span F1 is "
        f"{fmean(ours):.3f}, against {fmean(whole):.3f} for the whole sentence; "
        f"{sum(ours) / len(rows):.3f} with the missed ones as zero."
    )


@click.command(help=__doc__)
@click.option(
    "--data", envvar="ES_CFD_DATA", required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option("--model", help="[default: the bundled one]")
@click.option("--split", type=click.Choice(["test", "valid"]), default="test", show_default=True)
@click.option("--shortcuts/--no-shortcuts", default=True)
def report(data: Path, model: str | None, split: str, shortcuts: bool) -> None:
    sources, tagger = Sources(data), Tagger(model, shortcuts=shortcuts)
    print("| set | counterfactual | precision | recall | accuracy | MCC (95% interval) | ECE |")
    print("|---|---|---|---|---|---|---|")
    for name, rows in sets(sources, split):
        print(table_row(name, evaluate_detector([row._asdict() for row in rows], tagger).overall))
    if split == "test":
        print("\n" + span_overlap(sources, tagger))


if __name__ == "__main__":
    report()
