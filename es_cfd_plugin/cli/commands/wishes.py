"""`es-cfd wishes`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from es_cfd_plugin.cli import options
from es_cfd_plugin.cli.search_options import searched_field_option
from es_cfd_plugin.cli.terminal import echo_json, printable

if TYPE_CHECKING:
    from es_cfd_plugin.wishing import WishList


@click.command("wishes")
@click.argument("words", nargs=-1, metavar="[QUERY]")
@options.index_option
@click.option("--by", metavar="FIELD", help="One list for each value, such as a product's id.")
@click.option("--size", default=10, show_default=True, help="Wishes in a list.")
@click.option(
    "--groups", default=10, show_default=True, help="Values of --by, the most wished about first."
)
@click.option("--examples", default=2, show_default=True, help="Sentences for each wish.")
@searched_field_option
@options.json_option
@options.cluster_options
def command(words: tuple[str, ...], index: str, by: str | None, as_json: bool, **rest: Any) -> None:
    """Show what customers most wish for, with counts and example sentences.

    QUERY narrows it to the reviews that match. A count is a number of documents.

    \b
    Examples:
      es-cfd wishes --index reviews
      es-cfd wishes jacket --index reviews --by "Clothing ID" --size 3
    """
    from es_cfd_plugin.wishing import wishes

    lists = wishes(index, " ".join(words), by=by, **rest)
    if as_json:
        echo_json([asdict(each) for each in lists])
    elif not lists:
        click.echo("No wishes.")
    else:
        click.echo("\n\n".join(_described(each, by) for each in lists))


def _described(found: "WishList", by: str | None) -> str:
    heading = (
        f"{found.with_counterfactual:,} of {found.documents:,} documents have a counterfactual"
    )
    lines = [click.style(printable(f"{by} {found.group}: {heading}" if by else heading), bold=True)]
    for wish in found.wishes:
        lines.append(f"{wish.count:>7,}  {click.style(printable(wish.wish), fg='yellow')}")
        lines += [
            " " * 11 + printable(f"{example.sentence}  (id {example.id})")
            for example in wish.examples
        ]
    return "\n".join(lines if found.wishes else [*lines, "No wishes."])
