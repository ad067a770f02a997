"""es-cfd engine start|stop|status"""

import click

from es_cfd_plugin.cli.terminal import say


@click.group("engine")
def command() -> None:
    """Run a local OpenSearch, which needs no Java or Docker.

    It is installed on first use, listens on loopback only and keeps its data between runs.
    ES_CFD_ENGINE_DIR, ES_CFD_ENGINE_PORT, ES_CFD_ENGINE_VERSION and ES_CFD_ENGINE_HEAP set it up.

    \b
    Example:
      curl "$(es-cfd engine start)/_cat/indices"
    """


@command.command()
def start() -> None:
    """Start the engine unless it is up, and print its URL.

    \b
    Example:
      ES_CFD_ENGINE_PORT=9201 es-cfd engine start
    """
    from es_cfd_plugin.engine import LocalEngine

    click.echo(LocalEngine().start())


@command.command()
def stop() -> None:
    """Stop the engine, keeping its data.

    \b
    Example:
      es-cfd engine stop
    """
    from es_cfd_plugin.engine import LocalEngine

    engine = LocalEngine()
    say(f"Stopped. The data stays in {engine.folder}." if engine.stop() else "It was not running.")


@command.command()
def status() -> None:
    """Print the engine's URL if it is up; otherwise exit with status 1.

    \b
    Example:
      es-cfd engine status || echo down
    """
    from es_cfd_plugin.engine import LocalEngine

    engine = LocalEngine()
    url = engine.url()
    if url is None:
        say("The local engine is not up. Start it with `es-cfd engine start`.")
        raise SystemExit(1)
    say(f"The local engine is up, with its data in {engine.folder}.")
    click.echo(url)
