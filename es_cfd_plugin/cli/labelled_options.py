"""Options of the commands that read labelled sentences."""

from pathlib import Path

import click

sentence_field_option = click.option(
    "--field", metavar="NAME", help="Column of the sentences.  [default: sentence or text]"
)
label_field_option = click.option(
    "--label-field",
    metavar="NAME",
    help="Column of the labels, 1 or 0.  [default: label, is_counterfactual or gold_label]",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="For all random choices."
)


def read_phrases(path: str) -> list[str]:
    try:
        return Path(path).read_text("utf-8-sig").splitlines()
    except UnicodeError:
        raise click.ClickException(f"{path} is not UTF-8. Save it as UTF-8.") from None
