"""es-cfd demo"""

from typing import TYPE_CHECKING

import click

from es_cfd_plugin.cli import options
from es_cfd_plugin.cli.terminal import say

if TYPE_CHECKING:
    from rich.text import Text

    from es_cfd_plugin.cluster import Cluster
    from es_cfd_plugin.explaining import ExplainedHit

_WIDEST = 100


@click.command("demo")
@click.option(
    "--prefix", default="es-cfd-demo", show_default=True, help="How its indices' names begin."
)
@options.cluster_options
def command(prefix: str, cluster: "Cluster") -> None:
    """Show one search before and after, in English, German and Japanese.

    It loads a few model-written reviews of a jacket into three small indices. The first run
    installs the local engine.

    \b
    Example:
      es-cfd demo
    """
    from itertools import zip_longest

    from rich import box
    from rich.console import Console
    from rich.table import Table

    from es_cfd_plugin.demo import run_demo

    console = Console(highlight=False)
    console.width = min(console.width, _WIDEST)
    comparisons = list(run_demo(cluster, prefix))
    for language, query, _, explanation in comparisons:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, expand=True)
        table.add_column("")
        for heading in ("Before: plain search", "After: wishes demoted"):
            table.add_column(heading, ratio=1, overflow="fold")
        for rank, hits in enumerate(zip_longest(explanation.plain_hits, explanation.hits), 1):
            table.add_row(str(rank), *map(_marked, hits))
        console.print(f'{language}: "{query}"', style="bold")
        console.print(table, "")
    first = comparisons[0]
    say("Text between ⟦ and ⟧ is counterfactual. To see the scores, run:")
    say(f"  es-cfd search {first.query} --index {first.index_name}")


def _marked(hit: "ExplainedHit | None") -> "Text":
    from rich.text import Text

    pieces = [piece for text in (hit.texts if hit else ()) for piece in text.pieces()]
    return Text.assemble(*((f"⟦{text}⟧", "yellow") if wish else text for text, wish in pieces))
