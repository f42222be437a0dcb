"""A visitor's WebSocket joined to a replica's, message by message."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from aiohttp import WSCloseCode, WSMsgType, web

from dibs.server.proxy import headers, pages, streams
from dibs.server.proxy.upstream import LARGEST_MESSAGE, Declined, ServiceSocket, Upstream
from dibs.server.proxy.visit import Visit

CLOSE_TIMEOUT = 1.0

_Socket = web.WebSocketResponse | ServiceSocket


class _Ending(NamedTuple):
    code: int
    reason: str = ""


_GOING_AWAY = _Ending(WSCloseCode.GOING_AWAY)
_SERVICE_LOST = _Ending(WSCloseCode.INTERNAL_ERROR, "The connection to the service was lost.")
_PERMISSION_LOST = _Ending(WSCloseCode.POLICY_VIOLATION, "The visitor may no longer use this service.")


def is_handshake(request: web.BaseRequest) -> bool:
    return request.method == "GET" and request.headers.get("Upgrade", "").strip().lower() == "websocket"


async def relay(visit: Visit, upstream: Upstream) -> web.StreamResponse:
    request = visit.request
    offered = headers.listed_in(request.headers, "Sec-WebSocket-Protocol")
    if request.body_exists or not web.WebSocketResponse(protocols=offered).can_prepare(request):
        raise pages.bad_handshake()
    try:
        # The service goes first, as it picks the subprotocol and may say no.
        sent = headers.without_handshake(visit.headers)
        service = await upstream.open_socket(visit.replica, request.raw_path, sent, offered)
    except Declined as declined:
        return await streams.pass_back(visit, declined.response)

    visitor = web.WebSocketResponse(
        protocols=[service.protocol] if service.protocol else [],
        autoclose=False,
        autoping=False,
        compress=False,  # That would be the scheduler's time.
        max_msg_size=LARGEST_MESSAGE,
    )
    ending = _GOING_AWAY
    try:
        visitor.headers.extend(headers.without_handshake(headers.for_visitor(service.handshake_headers)))
        await visitor.prepare(request)
        ending = await _until_either_ends(visit, visitor, service)
    finally:
        ending = _PERMISSION_LOST if visit.has_lost_permission else ending
        # In this order, since aiohttp cancels this task once the visitor has gone.
        await _close(service, ending)
        if visitor.prepared:
            await _close(visitor, ending)
    return visitor


async def _until_either_ends(visit: Visit, visitor: _Socket, service: _Socket) -> _Ending:
    pumps = [
        asyncio.create_task(_pump(visit, visitor, service, if_lost=_GOING_AWAY)),
        asyncio.create_task(_pump(visit, service, visitor, if_lost=_SERVICE_LOST)),
    ]
    try:
        done, _ = await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        for pump in pumps:
            pump.cancel()
        await asyncio.gather(*pumps, return_exceptions=True)


async def _pump(visit: Visit, source: _Socket, sink: _Socket, if_lost: _Ending) -> _Ending:
    while True:
        message = await source.receive()
        match message.type:
            case WSMsgType.TEXT | WSMsgType.BINARY:
                visit.saw_traffic()
            case WSMsgType.PING | WSMsgType.PONG:
                pass  # Not traffic, but passed on: they keep a front end from timing the connection out.
            case WSMsgType.CLOSE:
                return _Ending(message.data or WSCloseCode.OK, message.extra or "")
            case WSMsgType.ERROR if source.close_code == WSCloseCode.MESSAGE_TOO_BIG:
                return _Ending(WSCloseCode.MESSAGE_TOO_BIG)
            case _:
                return if_lost
        payload = message.data.encode() if message.type is WSMsgType.TEXT else message.data
        with suppress(ConnectionError):  # The other pump will find out why, after the sink's last words.
            await sink.send_frame(payload, message.type)


async def _close(socket: _Socket, ending: _Ending) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(CLOSE_TIMEOUT):
            await socket.close(code=ending.code, message=ending.reason.encode())
