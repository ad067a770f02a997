"""`es-cfd rewrite`."""

from typing import Any

import click

from es_cfd_plugin.cli.search_options import search_options
from es_cfd_plugin.cli.terminal import echo_json, say


@click.command("rewrite")
@search_options
def command(query: Any, index: str, settings: dict[str, Any]) -> None:
    """Print the body that `search` would send, for an application in another language.

    The body is made for these words and this index's mapping: it is not a template.

    \b
    Examples:
      es-cfd rewrite "jacket with pockets" --index reviews
      es-cfd rewrite --body query.json --index reviews > rewritten.json
    """
    from es_cfd_plugin.searching import catalog_of, prepare

    catalog = catalog_of(settings.pop("cluster"))
    _, rewritten = prepare(catalog, query, index, **settings)
    if not rewritten.rewritten:
        say(f"The body is unchanged: {rewritten.reason}.")
    echo_json(rewritten.body)
