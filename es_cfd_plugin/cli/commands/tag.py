"""`es-cfd tag`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from es_cfd_plugin.cli.options import file_options, files_argument, tagger_options
from es_cfd_plugin.cli.terminal import Progress, say

if TYPE_CHECKING:
    from es_cfd_plugin.files import Reject


@click.command("tag")
@files_argument
@tagger_options
@file_options
def command(
    files: tuple[str, ...],
    fields: tuple[str, ...],
    tagger_settings: dict[str, Any],
    file_settings: dict[str, Any],
) -> None:
    """Print the records as JSON Lines, in order, with their tags in `cfd`.

    A broken record is reported and the rest go on; the exit status is then 1.

    \b
    Example:
      es-cfd tag reviews.csv --field "Review Text" > tagged.jsonl
      echo '{"text": "I wish it had a lid."}' | es-cfd tag -
    """
    from es_cfd_plugin import Tagger, read_records

    tagged = rejected = 0

    def report(reject: "Reject") -> None:
        nonlocal rejected
        rejected += 1
        say(f"Rejected {reject}")

    records = read_records(files, fields, on_reject=report, **file_settings)
    progress = Progress()
    for lines in Tagger(**tagger_settings).tag_as_json_lines(records, fields):
        sys.stdout.buffer.write(lines)
        sys.stdout.buffer.flush()
        tagged += lines.count(b"\n")
        progress.show(tagged)
    say(f"{tagged + rejected:,} read, {tagged:,} tagged, {rejected:,} rejected.")
    sys.exit(1 if rejected else 0)
