"""Waiting for a busy cluster."""

import random
import time

PATIENCE_SECONDS = 120.0
_FIRST_PAUSE = 0.2
_LONGEST_PAUSE = 8.0


class Backoff:
    """Pauses that double in length until the patience is used up."""

    def __init__(self, patience: float | None = None) -> None:
        self._patience = PATIENCE_SECONDS if patience is None else min(patience, PATIENCE_SECONDS)
        self._pause = _FIRST_PAUSE
        self._waited = 0.0

    def wait(self) -> bool:
        """Sleep before the next try, or return False when it is time to give up."""
        if self._waited >= self._patience:
            return False
        # Jitter keeps several writers from coming back at the same moment.
        pause = self._pause * random.uniform(0.75, 1.25)
        time.sleep(pause)
        self._waited += pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        return True
