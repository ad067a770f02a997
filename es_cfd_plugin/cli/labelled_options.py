"""Options of the commands that read labelled sentences."""

import click

sentence_field_option = click.option(
    "--field", metavar="NAME", help="Column of the sentences.  [default: sentence or text]"
)
label_field_option = click.option(
    "--label-field",
    metavar="NAME",
    help="Column of the labels, 1 or 0.  [default: label, is_counterfactual or gold_label]",
)
