"""`es-cfd evaluate`."""

from typing import Any

import click

from es_cfd_plugin.cli.labelled_options import label_field_option
from es_cfd_plugin.cli.options import file_options, files_argument, tagger_options
from es_cfd_plugin.cli.terminal import say


@click.group("evaluate")
def command() -> None:
    """Measure the detector on your own data.

    \b
    Example:
      es-cfd evaluate detector labelled.csv
    """


@command.command()
@files_argument
@label_field_option
@tagger_options
@file_options
@click.option(
    "--worst", default=10, type=click.IntRange(0), show_default=True, help="Mistakes to list."
)
@click.option("--plot", metavar="FILE", help="Write a reliability plot, as .png, .svg or .pdf.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def detector(
    files: tuple[str, ...],
    tagger_settings: dict[str, Any],
    file_settings: dict[str, Any],
    fields: tuple[str, ...],
    plot: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Precision, recall, F1, MCC and accuracy on labelled sentences, per language and per clue.

    \b
    Example:
      es-cfd evaluate detector labelled.csv --plot reliability.png
    """
    import orjson

    from es_cfd_plugin import Tagger, evaluate_detector
    from es_cfd_plugin.cli.detector_report import print_report

    report = evaluate_detector(files, Tagger(**tagger_settings), **options, **file_settings)
    if as_json:
        click.echo(orjson.dumps(report, option=orjson.OPT_INDENT_2))
    else:
        print_report(report)
    if plot:
        report.plot_reliability(plot)
        say(f"Wrote {plot}.")
