"""The options that `search` and `rewrite` share."""

import functools
import json
import re
from typing import IO, Any

import click

from es_cfd_plugin.cli import options
from es_cfd_plugin.cli.options import Command

# Stated again here, because the package that defines them is too slow to load for --help.
_MODES = ("downweight", "filter", "only", "off")


def search_options(command: Command) -> Command:
    """Hands over `query` (words or a body), `index`, and `settings` for `search`."""

    @functools.wraps(command)
    def with_query(*, words: tuple[str, ...], body: IO[bytes] | None, **kwargs: Any) -> Any:
        if bool(words) == (body is not None):
            raise click.UsageError("Give either QUERY or --body FILE.")
        names = ("cluster", "mode", "weight", "size", "fields")
        settings = {name: value for name in names if (value := kwargs.pop(name)) is not None}
        query = " ".join(words) if body is None else _read_body(body)
        return command(query=query, settings=settings, **kwargs)

    return options._stack(
        click.argument("words", nargs=-1, metavar="[QUERY]"),
        options.index_option,
        click.option(
            "--body",
            type=click.File("rb"),
            metavar="FILE",
            help="Your own search body as JSON, in place of QUERY; - is standard input.",
        ),
        click.option(
            "--mode",
            type=click.Choice(_MODES),
            help="Wished words count less, count for nothing, are required, or count as usual."
            "  [default: downweight]",
        ),
        click.option(
            "--weight",
            type=click.FloatRange(0, 1),
            help="The part of its score that a wished word keeps.  [default: 0.2]",
        ),
        click.option("--size", type=click.IntRange(0), help="Number of hits.  [default: 10]"),
        click.option(
            "--field",
            "fields",
            multiple=True,
            type=options._FieldName(),
            metavar="NAME",
            help="Field to look for QUERY in. Repeat it for several.  [default: the tagged ones]",
        ),
        options.cluster_options,
    )(with_query)


def _read_body(file: IO[bytes]) -> dict[str, Any]:
    name = getattr(file, "name", "The body")
    try:
        body = json.loads(file.read())
    except (ValueError, RecursionError) as error:
        raise click.ClickException(f"{name} is not valid JSON in UTF-8: {error}.") from None
    if not isinstance(body, dict):
        raise click.ClickException(f'{name} must hold one JSON object, such as {{"query": ...}}.')
    return body


def echo_json(value: Any) -> None:
    """Print as UTF-8 whatever the locale, with nothing left that a terminal would act on."""
    text = json.dumps(value, ensure_ascii=False, indent=2)
    unsafe = "[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
    click.echo(re.sub(unsafe, lambda match: f"\\u{ord(match[0]):04x}", text).encode())
