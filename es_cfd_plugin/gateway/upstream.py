"""Connections to the cluster's nodes."""

import asyncio
import itertools
import logging
import ssl
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from pathlib import Path

import aiohttp
import certifi
from yarl import URL

from es_cfd_plugin.gateway.messages import HOP_HEADERS, CallerGoneError, RefusalError, Reply
from es_cfd_plugin.gateway.settings import Nodes

logger = logging.getLogger(__name__)

_CONNECT_SECONDS = 3
# For so long, a node that could not be reached is tried only after the others.
_AVOIDED_SECONDS = 10
_LONGEST_HEADER = 64 * 1024
_HOP_HEADERS = frozenset(name.encode() for name in HOP_HEADERS)


class Upstream:
    """Sends each request to the next node in turn. It adds no credentials of its own."""

    def __init__(self, nodes: Nodes) -> None:
        self._urls = nodes.urls
        self._turns = itertools.cycle(range(len(nodes.urls)))
        self._failed_at: dict[str, float] = {}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=_trust(nodes.ca_certs)),
            # How long a reply may take is for the caller to say.
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_field_size=_LONGEST_HEADER,
        )
        # aiohttp would by itself repeat any PUT, DELETE or GET, a scroll's next page included.
        self._session._retry_connection = False

    async def close(self) -> None:
        await self._session.close()

    async def send(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: bytes | AsyncIterator[bytes] = b"",
        *,
        repeatable: bool = False,
    ) -> Reply:
        """The reply, with its body still to read unless it came whole.

        A request goes to another node if it never left, or if it is `repeatable`: callers resend
        on a 502, and a write that is resent twice over may be stored twice.
        """
        urls = list(self._candidates())
        # A lone node gets a second try, since it may have closed an idle connection just then.
        for url in urls * 2 if repeatable and len(urls) == 1 else urls:
            try:
                response = await self._session.request(
                    method,
                    URL(url + target, encoded=True),
                    headers=headers,
                    data=body or None,
                    allow_redirects=False,
                )
            except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
                failure = self._unreachable(url, error)
                if len(urls) == 1:
                    break
            except aiohttp.ClientError as error:
                if isinstance(error.__cause__, RefusalError | CallerGoneError):
                    raise error.__cause__ from None  # It came from the caller's streamed body.
                failure = _broken_off()
                if not repeatable:
                    break
            else:
                self._failed_at.pop(url, None)
                return _reply_of(response)
        raise failure

    async def fetch(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes, seconds: float
    ) -> Reply:
        """The whole reply to a request of the gateway's own, which only reads."""
        plain = {"accept": "application/json", "content-type": "application/json", **headers}
        try:
            async with asyncio.timeout(seconds):
                return await whole(await self.send(method, target, plain, body, repeatable=True))
        except TimeoutError:
            reason = f"the cluster gave no answer in {seconds:g} s."
            raise RefusalError(504, "timeout_exception", reason) from None

    def _candidates(self) -> Iterator[str]:
        turn = next(self._turns)
        urls = self._urls[turn:] + self._urls[:turn]
        if not self._failed_at:
            return iter(urls)
        recently = time.monotonic() - _AVOIDED_SECONDS
        return iter(sorted(urls, key=lambda url: self._failed_at.get(url, recently) > recently))

    def _unreachable(self, url: str, error: Exception) -> RefusalError:
        why = "the connection failed"
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            why = "its certificate is not trusted for this name. Give its CA with --ca-certs"
        elif isinstance(error, aiohttp.ClientSSLError):
            why = "the TLS handshake failed. Check whether it expects http or https"
        if url not in self._failed_at:
            logger.warning("Can't reach %s: %s.", url, why)
        self._failed_at[url] = time.monotonic()
        return RefusalError(503, "connect_transport_exception", f"can't reach the cluster: {why}.")


def _trust(ca_certs: str | None) -> ssl.SSLContext:
    if ca_certs and Path(ca_certs).is_dir():
        return ssl.create_default_context(capath=ca_certs)
    context = ssl.create_default_context(cafile=ca_certs)
    if ca_certs is None:
        context.load_verify_locations(certifi.where())
    # Python 3.13 would refuse the CA that Elasticsearch makes for itself: it has no key usage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _broken_off() -> RefusalError:
    reason = "the connection to the cluster broke. The request may have been carried out."
    return RefusalError(502, "node_disconnected_exception", reason)


def _reply_of(response: aiohttp.ClientResponse) -> Reply:
    named = [(name.lower(), value) for name, value in response.raw_headers]
    reply = Reply(response.status, [pair for pair in named if pair[0] not in _HOP_HEADERS])
    if response.content.is_eof():
        reply.body = response.content.read_nowait()
        response.release()
    else:
        reply.rest = response
    return reply


async def whole(reply: Reply) -> Reply:
    """The reply with all of its body read."""
    if reply.rest is not None:
        response, reply.rest = reply.rest, None
        try:
            reply.set_body(await response.read())
        except aiohttp.ClientError:
            raise _broken_off() from None
    return reply
