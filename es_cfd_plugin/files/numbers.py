"""Numbers as people write them."""

import math
import re
import unicodedata

# Longer whole numbers are identifiers, and a double could not hold them.
_MOST_DIGITS = 15


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+"
    fraction = rf"[{decimal}]\d+(?:[eE][-+]?\d{{1,3}})?"
    # With no sign or fraction, 12E3 is more likely a code than a number.
    return re.compile(
        rf"-?(?:(?:{grouped}|[1-9]\d*|0)(?:{fraction}|[eE][-+]\d{{1,3}})?|{fraction})", re.ASCII
    )


_PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}
_PLAIN_FORM = {
    "point": str.maketrans("", "", ", '’"),
    "comma": str.maketrans(",", ".", ". '’"),
}
_DIGIT_CODE = re.compile(rf"0\d+|\d{{{_MOST_DIGITS + 1},}}")


def parse_number(text: str, decimal: str) -> int | float | None:
    """The number, with "point" or "comma" as its decimal mark; None if it is not one."""
    if len(text) > 40:
        return None
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if not _PATTERNS[decimal].fullmatch(text):
        return None
    text = text.translate(_PLAIN_FORM[decimal])
    if (digits := text.lstrip("-")).isdigit():
        return int(text) if len(digits) <= _MOST_DIGITS else None
    return number if math.isfinite(number := float(text)) else None


def is_digit_code(text: str) -> bool:
    """Whether these digits would change if they were read as a number."""
    return _DIGIT_CODE.fullmatch(text) is not None
