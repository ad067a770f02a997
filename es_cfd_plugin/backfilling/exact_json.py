"""JSON that goes back to the cluster with every value as it came."""

import json
from typing import Any

import orjson


class _Spelled(float):
    """A number that Python would write otherwise: 1.10, or more digits than a float holds."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


def _number(spelling: str) -> float:
    value = float(spelling)
    if repr(value) == spelling:
        return value
    spelled = _Spelled(value)
    spelled.spelling = spelling
    return spelled


def loads(data: bytes | str) -> Any:
    return json.loads(data, parse_float=_number)


def fragment(value: Any) -> orjson.Fragment:
    """A value from `loads`, ready to be part of a request."""
    try:
        return orjson.Fragment(orjson.dumps(value))
    except TypeError:  # A spelled number, an integer past 64 bits, or half a surrogate pair.
        return orjson.Fragment(_dumps(value))


def _dumps(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_dumps(key)}:{_dumps(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_dumps, value)) + "]"
    return str(value) if isinstance(value, _Spelled) else json.dumps(value)
