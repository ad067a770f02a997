"""Turning any Python value into one that JSON and the engine take."""

import base64
import datetime
import math
import os
import uuid
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

_MAX_DEPTH = 100
_LONG = range(-(2**63), 2**63)


def plain(value: Any, depth: int = 0) -> Any:
    """A copy made of JSON's types. Raises ValueError for what has no such form."""
    if isinstance(value, str):
        # Half of a surrogate pair, left by cutting an emoji, becomes U+FFFD: offsets stay valid.
        return value if value.isascii() else _without_lone_surrogates(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return value if value in _LONG else str(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if depth > _MAX_DEPTH:
        raise ValueError(f"the record is nested more than {_MAX_DEPTH} levels deep")
    if isinstance(value, Mapping):
        return {plain(str(key)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, Decimal):
        is_whole = value.is_finite() and value == value.to_integral_value()
        return plain(int(value) if is_whole else float(value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat() if value == value else None  # pandas' NaT equals nothing.
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if hasattr(value, "tolist"):
        return plain(value.tolist(), depth + 1)
    if type(value).__name__ == "NAType":
        return None
    if isinstance(value, uuid.UUID | datetime.timedelta | os.PathLike):
        return plain(str(value))
    raise ValueError(f"a value of type {type(value).__name__} can't be written as JSON")


def _without_lone_surrogates(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
