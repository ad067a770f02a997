"""JSON read as leniently as the engine reads it, and written back with no number changed."""

import json
import re
from typing import Any

import orjson

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_SAFE_DIGITS = 18


class _Number(float):
    """A number that remembers how it was written."""

    __slots__ = ("written",)
    written: str

    def __str__(self) -> str:
        return self.written


def _number(written: str) -> _Number:
    number = _Number(written)
    number.written = written
    return number


def _integer(written: str) -> int | _Number:
    return int(written) if len(written) <= _SAFE_DIGITS and written != "-0" else _number(written)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("an object has the same key twice")
    return members


def _constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(
    parse_float=_number, parse_int=_integer, parse_constant=_constant, object_pairs_hook=_object
)


def loads(data: bytes | str) -> Any:
    """Takes comments and halves of surrogate pairs. Raises ValueError, which quotes no data."""
    try:
        text = data if isinstance(data, str) else data.decode("utf-8-sig", "surrogatepass")
        try:
            return _DECODER.decode(text)
        except json.JSONDecodeError:
            return _DECODER.decode(_STRING_OR_COMMENT.sub(lambda match: match[1] or " ", text))
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start} is not UTF-8") from None
    except RecursionError:
        raise TooDeepError("it nests too deeply") from None


class TooDeepError(ValueError):
    """The JSON nests deeper than any engine reads."""


def load_object(data: bytes) -> dict[str, Any]:
    value = loads(data)
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    return value


def dumps(value: Any) -> bytes:
    """One line of JSON."""
    try:
        return orjson.dumps(value, default=_as_written)
    except TypeError:
        # orjson takes neither half a surrogate pair nor more than 255 levels.
        return _dump_slowly(value).encode("utf-8", "backslashreplace")


def fragment(value: Any) -> orjson.Fragment:
    """A value from `loads`, ready to be part of a request that orjson writes."""
    return orjson.Fragment(dumps(value))


def _as_written(value: Any) -> orjson.Fragment:
    return orjson.Fragment(value.written)


def _dump_slowly(value: Any) -> str:
    if isinstance(value, dict):
        members = [f"{_dump_slowly(key)}:{_dump_slowly(item)}" for key, item in value.items()]
        return f"{{{','.join(members)}}}"
    if isinstance(value, list | tuple):
        return f"[{','.join([_dump_slowly(item) for item in value])}]"
    return value.written if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
