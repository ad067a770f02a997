"""The lines of a bulk request, and the reply to one that was sent in parts."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from es_cfd_plugin import exact_json
from es_cfd_plugin.gateway.messages import RefusalError, Reply, bad_request

_KINDS = ("index", "create", "update", "delete")
_LINES_A_TURN = 200


@dataclass(slots=True)
class Action:
    line: bytes
    kind: str
    index: str | None
    source: bytes | None

    def __bytes__(self) -> bytes:
        return self.line + (b"\n" if self.source is None else b"\n%b\n" % self.source)

    def failed(self, status: int, cause: Any) -> dict[str, Any]:
        """Its item in the reply, when the engine gave none."""
        id_ = _read_line(self.line)[1].get("_id")
        names = {"_index": self.index, "_id": None if id_ is None else str(id_)}
        return {self.kind: {**names, "status": status, "error": cause}}


async def read_actions(
    body: bytes, default_index: str | None
) -> tuple[list[Action], RefusalError | None]:
    """The actions up to the first malformed one, and what is wrong with that."""
    actions: list[Action] = []
    lines = _lines(body)
    for number, line in lines:
        if len(actions) % _LINES_A_TURN == _LINES_A_TURN - 1 or not line.strip():
            await asyncio.sleep(0)
        if not line.strip():
            continue
        try:
            kind, options = _read_line(line)
        except ValueError as error:
            return actions, bad_request(f"Malformed action/metadata line [{number}]: {error}.")
        index = default_index if options.get("_index") is None else str(options["_index"])
        source = None if kind == "delete" else next(lines, (0, None))[1]
        actions.append(Action(line, kind, index, source))
    return actions, None


def _lines(body: bytes) -> Iterator[tuple[int, bytes]]:
    # Only 0x0A ends a line. They are cut one by one, so that a large body never stalls the loop.
    start = number = 0
    while (end := body.find(b"\n", start)) >= 0:
        number += 1
        yield number, body[start:end]
        start = end + 1


def _read_line(line: bytes) -> tuple[str, dict[str, Any]]:
    try:
        action = orjson.loads(line)
    except ValueError:
        action = exact_json.loads(line)
    if isinstance(action, dict) and len(action) == 1:
        ((kind, options),) = action.items()
        if kind in _KINDS and isinstance(options, dict):
            return kind, options
    raise ValueError(f"it must be an object under one of {', '.join(_KINDS)}")


def in_parts(actions: Iterable[Action], limit: int) -> Iterator[list[Action]]:
    """Tags make a body grow, so one that fitted the engine's limit may have to be cut."""
    part: list[Action] = []
    size = 0
    for action in actions:
        length = len(action.line) + len(action.source or b"") + 2
        if part and size + length > limit:
            yield part
            part, size = [], 0
        part.append(action)
        size += length
    if part:
        yield part


def joined_reply(
    parts: Sequence[tuple[Sequence[Action], Reply]], refused: Mapping[int, dict[str, Any]]
) -> bytes:
    """One reply for all parts, with the items that were `refused` here at their places."""
    joined: dict[str, Any] = {"took": 0, "errors": bool(refused)}
    items: list[Any] = []
    for actions, reply in parts:
        if reply.status == 200:
            answer = exact_json.load_object(reply.body)
            joined["took"] += answer.get("took", 0)
            joined["errors"] |= answer.get("errors", False)
            items += answer.get("items", ())
        else:
            joined["errors"] = True
            cause = _cause(reply)
            items += [action.failed(reply.status, cause) for action in actions]
    ordered: list[Any] = []
    answered = iter(items)
    for place in range(len(refused) + sum(len(actions) for actions, _ in parts)):
        # `filter_path` may have left items out.
        if item := refused.get(place) or next(answered, None):
            ordered.append(item)
    return exact_json.dumps(joined | {"items": ordered})


def _cause(reply: Reply) -> Any:
    try:
        error = exact_json.load_object(reply.body).get("error")
    except ValueError:
        error = None
    fallback = {"type": "exception", "reason": f"the cluster answered {reply.status}"}
    return error if isinstance(error, dict) else fallback
