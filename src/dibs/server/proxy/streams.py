"""An ordinary request and its response, passed along a chunk at a time."""

from collections.abc import AsyncIterator

import aiohttp
from aiohttp import web

from dibs.server.proxy import headers
from dibs.server.proxy.upstream import Upstream
from dibs.server.proxy.visit import Visit


class _Verbatim(web.StreamResponse):
    """Without the Content-Type and Server that aiohttp makes up where there are none."""

    async def _prepare_headers(self) -> None:
        absent = [name for name in ("Content-Type", "Server") if name not in self.headers]
        await super()._prepare_headers()
        for name in absent:
            self.headers.popall(name, None)


async def relay(visit: Visit, upstream: Upstream) -> web.StreamResponse:
    request = visit.request
    if request.headers.get("Expect", "").lower() == "100-continue" and request.version >= aiohttp.HttpVersion11:
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.writer.output_size = 0  # Or aiohttp takes the response proper to have begun.
    body = _chunks(visit, request.content) if request.body_exists else None
    answer = await upstream.request(visit.replica, request.method, request.raw_path, visit.headers, body)
    return await pass_back(visit, answer)


async def pass_back(visit: Visit, answer: aiohttp.ClientResponse) -> web.StreamResponse:
    request = visit.request
    async with answer:
        response = _Verbatim(status=answer.status, reason=answer.reason, headers=headers.for_visitor(answer.headers))
        if request.version < aiohttp.HttpVersion11 and answer.content_length is None:
            response.force_close()  # Nothing else marks the end of the body.
        try:
            await response.prepare(request)
            async for chunk in _chunks(visit, answer.content):
                await response.write(chunk)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, ConnectionError):
            # It is too late for an error page, and a tidy ending would pass half a body off as the whole.
            if request.transport:
                request.transport.close()
    return response


async def _chunks(visit: Visit, body: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    async for chunk in body.iter_any():
        visit.saw_traffic()
        yield chunk
