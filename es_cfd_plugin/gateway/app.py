"""The ASGI application. Traffic for the cluster goes around FastAPI, which would double the hop."""

import asyncio
import logging
import time
import traceback
from collections.abc import Awaitable
from functools import cache
from typing import Any

import aiohttp
from starlette.types import Message, Receive, Scope, Send

from es_cfd_plugin.errors import CfdError
from es_cfd_plugin.gateway import continuations, metrics, reads, searches
from es_cfd_plugin.gateway.demoting import Demoter, take_ranking
from es_cfd_plugin.gateway.lookups import LookupFailedError, Lookups
from es_cfd_plugin.gateway.messages import (
    BodyLimits,
    CallerGoneError,
    RefusalError,
    Reply,
    Request,
    bad_request,
    overloaded,
)
from es_cfd_plugin.gateway.own_routes import PREFIX, own_routes
from es_cfd_plugin.gateway.relay import Relay
from es_cfd_plugin.gateway.routing import Route, route_of
from es_cfd_plugin.gateway.settings import MEGABYTE, Settings
from es_cfd_plugin.gateway.taggers import Taggers
from es_cfd_plugin.gateway.upstream import Upstream
from es_cfd_plugin.gateway.writes import Writer

logger = logging.getLogger(__name__)

_SEARCHES = {
    **dict.fromkeys(("search", "async_search", "search_template", "explain"), searches.search),
    **dict.fromkeys(("msearch", "msearch_template"), searches.multi_search),
    "rank_eval": searches.rank_eval,
}
_WRITES = ("index", "update", "bulk")
# The official clients refuse a reply without it, and any reply may be their first.
_PRODUCT = (b"x-elastic-product", b"Elasticsearch")
_OWN_BODY_BYTES = 10 * MEGABYTE
_WATCH_AFTER_SECONDS = 0.5
# What proxies log for a caller that hung up.
_CALLER_GONE = 499


class Gateway:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._limits = BodyLimits(settings.max_body_bytes)
        # Writes are counted apart, so that a backlog of them never shuts searches out.
        self._under_way = {"writes": 0, "requests": 0}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        began = time.perf_counter()
        request = Request(scope, receive, self._limits)
        is_own = f"{request.path}/".startswith(f"{PREFIX}/")
        route = Route("cfd") if is_own else route_of(request.method, request.path)
        kind = "writes" if route.name in _WRITES else "requests"
        self._under_way[kind] += 1
        try:
            reply = await self._answer(request, route, kind, scope)
            await _send_reply(reply, send)
        finally:
            self._under_way[kind] -= 1
            request.close()
        count, seconds = _meters(route.name, reply.status)
        count.inc()
        seconds.observe(time.perf_counter() - began)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        settings = self._settings
        upstream = Upstream(settings.nodes)
        taggers = Taggers(settings)
        self._lookups = Lookups(upstream, settings.nodes.authorization)
        self._relay = Relay(upstream, self._lookups)
        self._writer = Writer(self._relay, self._lookups, taggers, settings)
        self._own = own_routes(upstream, self._lookups, taggers)
        try:
            await taggers.warm_up()
        except CfdError as error:
            last = {"type": "lifespan.startup.failed", "message": f"Error: {error}"}
        else:
            await send({"type": "lifespan.startup.complete"})
            await receive()
            last = {"type": "lifespan.shutdown.complete"}
        await taggers.close()
        await upstream.close()
        await send(last)

    async def _answer(self, request: Request, route: Route, kind: str, scope: Scope) -> Reply:
        try:
            if self._under_way[kind] > self._settings.max_requests:
                raise overloaded(f"too many {kind} are under way")
            if not request.path.startswith("/"):
                raise bad_request("the path must start with a slash.")
            request.check_length(request.declared_length)
            ranking = take_ranking(request, self._settings)
            if route.name == "cfd":
                return await self._answer_own(request, {**scope, "cfd_ranking": ranking})
            return await self._dispatch(request, route, ranking)
        except RefusalError as error:
            return error.reply()
        except LookupFailedError as error:
            return Reply(error.reply.status, list(error.reply.headers), error.reply.body)
        except CallerGoneError:
            return Reply(_CALLER_GONE, [])
        except RecursionError:
            return bad_request("the body nests too deeply. Flatten it.").reply()
        except Exception as error:
            # The message is left out, since it might quote a review or a credential.
            where = "".join(traceback.format_tb(error.__traceback__))
            logger.error("%s in a request for %s:\n%s", type(error).__name__, route.name, where)
            return RefusalError(500, "exception", f"{type(error).__name__}; see its log.").reply()

    async def _dispatch(self, request: Request, route: Route, ranking: tuple[str, float]) -> Reply:
        if handler := _SEARCHES.get(route.name):
            demoter = Demoter(self._lookups, request, *ranking)
            return await _unless_abandoned(request, handler(self._relay, demoter, request, route))
        match route.name:
            case "index" | "update":
                return await self._writer.document(request, route)
            case "bulk":
                return await self._writer.bulk(request, route)
            case "get" | "get_source" | "mget":
                return await reads.get_documents(self._relay, self._lookups, request, route)
            case "next_results":
                return await continuations.next_results(self._relay, request)
        reply = await self._relay.forward(request)
        if route.name == "manage_index" and reply.status < 300:
            self._lookups.forget()
        return reply

    async def _answer_own(self, request: Request, scope: dict[str, Any]) -> Reply:
        """Hand FastAPI a body that is within its limit, uncompressed, and JSON by any name."""
        request.limit = min(request.limit, _OWN_BODY_BYTES)
        request.check_length(request.declared_length)
        unread: list[Message] = [{"type": "http.request", "body": await request.body()}]
        scope |= {"cfd_request": request, "headers": [(b"content-type", b"application/json")]}
        reply = Reply(500, [])

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        async def collect(message: Message) -> None:
            reply.status = message.get("status", reply.status)
            reply.headers += message.get("headers", ())
            reply.body += message.get("body", b"")

        await self._own(scope, receive, collect)
        return reply


@cache
def _meters(route: str, status: int) -> tuple[Any, Any]:
    return metrics.REQUESTS.labels(route, status), metrics.SECONDS.labels(route)


async def _unless_abandoned(request: Request, search: Awaitable[Reply]) -> Reply:
    """The engine cancels a search whose connection closes, so a hang-up is passed on."""
    loop = asyncio.get_running_loop()
    watchers: list[asyncio.Task[None]] = []

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        deadline.reschedule(loop.time())

    def start_watching() -> None:
        if request.raw_body is not None:
            watchers.append(loop.create_task(watch()))

    # Most searches end before this fires, and are spared a task.
    timer = loop.call_later(_WATCH_AFTER_SECONDS, start_watching)
    try:
        async with asyncio.timeout(None) as deadline:
            return await search
    except TimeoutError:
        raise CallerGoneError from None
    finally:
        timer.cancel()
        for watcher in watchers:
            watcher.cancel()


async def _send_reply(reply: Reply, send: Send) -> None:
    headers = reply.headers if _PRODUCT in reply.headers else [*reply.headers, _PRODUCT]
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    if reply.rest is None:
        return await send({"type": "http.response.body", "body": reply.body})
    try:
        async with reply.rest:
            async for chunk in reply.rest.content.iter_any():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
    except aiohttp.ClientError:
        return None  # The server then drops the connection, which tells the caller as much.
    await send({"type": "http.response.body"})
