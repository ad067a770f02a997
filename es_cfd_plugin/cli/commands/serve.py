"""es-cfd serve"""

from typing import Any

import click

from es_cfd_plugin.cli import options
from es_cfd_plugin.cli.search_options import mode_option, weight_option
from es_cfd_plugin.cli.terminal import say


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=9278, show_default=True, help="0: any free."
)
@click.option("--tls-cert", metavar="FILE", help="PEM certificate, to serve HTTPS.")
@click.option("--tls-key", metavar="FILE", help="Its private key, if in a file of its own.")
@click.option(
    "--workers", type=click.IntRange(1), default=1, show_default=True, help="Serving processes."
)
@click.option(
    "--url",
    "urls",
    multiple=True,
    metavar="URL",
    help="A node of your cluster. Repeat it for several.  [default: the local engine]",
)
@options.credential_options
@mode_option
@weight_option
@click.option(
    "--store-untagged",
    is_flag=True,
    help="If tagging fails, store the document without tags instead of answering 503.",
)
@click.option(
    "--max-body",
    type=click.IntRange(1),
    default=100,
    show_default=True,
    metavar="MB",
    help="Largest body, uncompressed. Keep it equal to the cluster's http.max_content_length.",
)
@click.option(
    "--max-requests",
    type=click.IntRange(1),
    default=1000,
    show_default=True,
    help="Writes that a worker has under way before it answers 429, and as many other requests.",
)
@options.model_options
def command(
    urls: tuple[str, ...],
    credentials: dict[str, Any],
    mode: str | None,
    weight: float | None,
    store_untagged: bool,
    max_body: int,
    max_requests: int,
    tagger_settings: dict[str, Any],
    **listening: Any,
) -> None:
    """Stand in front of a cluster: tag what is written, and demote wishes in searches.

    Point your application at the URL that is printed. Each caller's own credentials are passed
    on; those given here only read mappings and analyze words. An index is tagged as its mapping
    records, so --language, --threshold and --scope are for /_cfd/tag and /_cfd/rerank.
    --mode and --weight hold for searches without ?cfd= and ?cfd_weight=.

    \b
    Example:
      es-cfd serve --url https://es1:9200 --url https://es2:9200 --ca-certs ca.crt
    """
    import loky

    from es_cfd_plugin.gateway.server import serve
    from es_cfd_plugin.gateway.settings import MEGABYTE, Nodes, Settings

    workers = listening["workers"]
    cores = tagger_settings.pop("cores") or loky.cpu_count()
    ranking: dict[str, Any] = {"mode": mode, "weight": weight}
    settings = Settings(
        Nodes.of(urls, **credentials),
        **{name: value for name, value in ranking.items() if value is not None},
        tagger=tagger_settings,
        tagging_processes=max(1, cores // workers),
        max_requests=max_requests,
        max_body_bytes=max_body * MEGABYTE,
        store_untagged=store_untagged,
    )

    def announce(url: str) -> None:
        say(f"In front of {', '.join(settings.nodes.urls)}. Try a search at {url}/_cfd/")
        click.echo(url)

    serve(settings, on_listening=announce, **listening)
