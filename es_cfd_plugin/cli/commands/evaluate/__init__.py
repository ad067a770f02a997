"""`es-cfd evaluate`."""

import click

from es_cfd_plugin.cli.commands.evaluate.bias import bias
from es_cfd_plugin.cli.commands.evaluate.detector import detector
from es_cfd_plugin.cli.commands.evaluate.relevance import relevance


@click.group("evaluate", commands=[relevance, detector, bias])
def command() -> None:
    """Measure the ranking, the detector or a labelled set, on your own data.

    \b
    Examples:
      es-cfd evaluate relevance --index reviews --queries queries.tsv --qrels qrels.txt
      es-cfd evaluate detector labelled.csv
    """
