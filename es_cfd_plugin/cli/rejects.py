"""Telling the user about records that were left out."""

from typing import TYPE_CHECKING

from es_cfd_plugin.cli.terminal import say

if TYPE_CHECKING:
    from es_cfd_plugin.files import Reject

_MOST_SHOWN = 100


class RejectPrinter:
    """An `on_reject` callback that prints the first rejects and counts them all."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, reject: "Reject") -> None:
        self.count += 1
        if self.count <= _MOST_SHOWN:
            say(f"Rejected {reject}.")
        elif self.count == _MOST_SHOWN + 1:
            say("Further rejected records are not shown.")
