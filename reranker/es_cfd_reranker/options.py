"""What is chosen per search: the mode and the weight."""

MODES = ("downweight", "filter", "only", "off")
DEFAULT_MODE = "downweight"
DEFAULT_WEIGHT = 0.2


class RewriteError(ValueError):
    """A mode, weight, body or score that can't be used. The message says what would do."""


def check_options(mode: str, weight: float) -> None:
    if mode not in MODES:
        raise RewriteError(f"There is no mode {mode!r}. Choose one of: {', '.join(MODES)}.")
    if isinstance(weight, bool) or not isinstance(weight, int | float) or not 0 <= weight <= 1:
        raise RewriteError(f"The weight must be a number from 0 to 1, not {weight!r}.")
