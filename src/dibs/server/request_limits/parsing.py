"""HTTP with limits. They are applied as the bytes arrive, before anyone is asked who sent them."""

import asyncio
import resource
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from dibs.core.reasons import Reason, Refusal
from dibs.core.text.units import format_bytes
from dibs.server.api.replies import refusal_reply
from dibs.server.request_limits.sizes import LARGEST_BODY, LARGEST_HEADERS, LONGEST_URL

MOST_IDLE = 4096  # Or a quarter of the files that the server may open, if that is fewer.
MOST_PIPELINED = 16
MOST_DISCARDED = 8 * LARGEST_BODY  # Many clients read no answer until they have sent everything.

_MALFORMED = Reason("bad_request", "That is not an HTTP request.")
_LONG_URL = Reason("url_too_long", f"A URL must be shorter than {format_bytes(LONGEST_URL + 1)}.")
_LARGE_HEADERS = Reason("headers_too_large", f"The headers may have at most {format_bytes(LARGEST_HEADERS)}.")
_LARGE_BODY = Reason("body_too_large", f"The body of a request may have at most {format_bytes(LARGEST_BODY)}.")


class BoundedProtocol(HttpToolsProtocol):
    _idle: ClassVar[dict["BoundedProtocol", None]] = {}  # With no request under way, the longest first.
    _fault: Reason | None = None
    _header_bytes = _body_bytes = _discarded = 0
    _unparsed = 0  # The parser holds a header or a trailer until it ends, and says nothing meanwhile.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._fall_idle()
        if len(self._idle) > min(MOST_IDLE, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4):
            del self._idle[oldest := next(iter(self._idle))]
            oldest.transport.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle.pop(self, None)
        super().connection_lost(exc)

    def _fall_idle(self) -> None:
        if not self.transport.is_closing():
            self._idle[self] = None

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._fall_idle()
        super().on_response_complete()

    def data_received(self, data: bytes) -> None:
        if self._fault:
            self._discarded += len(data)
            if self._discarded > MOST_DISCARDED:
                self.transport.abort()
            return
        self._unparsed += len(data)
        super().data_received(data)
        if self._unparsed > LARGEST_HEADERS and not self._fault:
            self._fault = _LARGE_HEADERS
            self._refuse()

    def _check(self, is_within: bool, fault: Reason) -> None:
        """Any exception stops the parser, and leads to `send_400_response`."""
        self._unparsed = 0
        if not is_within:
            self._fault = fault
            raise Refusal(fault.code, fault.message)

    def on_message_begin(self) -> None:
        self._header_bytes = self._body_bytes = 0
        if len(self.pipeline) >= MOST_PIPELINED:
            self.transport.abort()
        self._check(not self.transport.is_closing(), _MALFORMED)
        super().on_message_begin()

    def on_url(self, url: bytes) -> None:
        super().on_url(url)
        self._check(len(self.url) <= LONGEST_URL, _LONG_URL)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._header_bytes += len(name) + len(value) + len(": \r\n")
        self._check(self._header_bytes <= LARGEST_HEADERS, _LARGE_HEADERS)
        if name.lower() == b"content-length":
            self._check(int(value) <= LARGEST_BODY, _LARGE_BODY)
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        self._idle.pop(self, None)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._body_bytes += len(body)
        self._check(self._body_bytes <= LARGEST_BODY, _LARGE_BODY)
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        self._fault = self._fault or _MALFORMED
        self._refuse()

    def _refuse(self) -> None:
        assert self._fault is not None
        cycle = self.cycle
        is_under_way = cycle is not None and not cycle.response_complete
        is_this_one = cycle is not None and cycle.scope is self.scope and cycle.more_body
        if self.transport.is_closing() or self.pipeline or (cycle.response_started if is_this_one else is_under_way):
            self.transport.close()  # It has had its answer, or would take this one for another request's.
            return
        if is_under_way:
            cycle.disconnected = True
            cycle.message_event.set()
        answer = refusal_reply(self._fault)
        headers = b"".join(b"%s: %s\r\n" % each for each in [*answer.raw_headers, (b"connection", b"close")])
        self.transport.write(b"".join([STATUS_LINE[answer.status_code], headers, b"\r\n", answer.body]))
        self.transport.write_eof()
        self.flow.resume_reading()
        self._fall_idle()
