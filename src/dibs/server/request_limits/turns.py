"""Charges each caller for the time that their requests take, and has those who are over their share wait their turn."""

import asyncio
import math
import re
import time
import types
from collections import defaultdict
from collections.abc import Awaitable, Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dibs.core.reasons import Refusal
from dibs.core.text.units import format_bytes
from dibs.server.request_limits.shares import Shares
from dibs.server.request_limits.sizes import LARGEST_BODY

T = TypeVar("T")
B = TypeVar("B")
Arguments = TypeVarTuple("Arguments")

PATIENCE = 3  # A request that waits behind others of its caller's is refused after so many seconds.
REPLICAS_PATIENCE = 0.25  # A replica's then goes ahead, well within the shortest lease.
BRIEF = 0.02  # One such request at a time holds nobody up, so a script that sends them is never slowed.
MOST_OPEN, MOST_HELD = 1100, 8 * LARGEST_BODY  # One caller's requests under way, and the bytes of their bodies.
MOST_POLLS = 1000  # Past so many, no more long polls, so that whoever waits for many jobs can still cancel them.
PART_OF_A_BATCH = 0.01  # Once a caller's operations have taken this long, the rest of theirs go into a later batch.
SWITCH_INTERVAL = 0.0005  # Beside a busy thread, the loop waits this long after each system call. Python's is 5 ms.

_LONG_POLL = re.compile(rb"(^|&)wait=[0.]*[1-9]")


class Line:
    """One caller's requests that are under way."""

    def __init__(self, shares: Shares, caller: str, *, is_of_replicas: bool) -> None:
        self._shares, self._caller, self._is_of_replicas = shares, caller, is_of_replicas
        self._front, self.thread = asyncio.Lock(), asyncio.Lock()
        self._open = self._held = 0

    def charge(self, seconds: float) -> None:
        self._shares.charge(self._caller, seconds, time.monotonic(), is_free=self._open <= 1 and seconds < BRIEF)

    def _delay(self) -> float:
        return self._shares.delay(self._caller, time.monotonic())

    async def wait(self) -> bool:
        """Whether the turn came in time. It always does for whoever sends one request at a time."""
        is_first = not self._front.locked()
        if is_first and not self._delay():
            return True
        patience = REPLICAS_PATIENCE if self._is_of_replicas else None if is_first else PATIENCE
        with suppress(TimeoutError):
            async with asyncio.timeout(patience), self._front:
                while delay := self._delay():
                    await asyncio.sleep(max(delay, 0.001))  # The loop rounds less down to no sleep at all.
                return True
        return self._is_of_replicas

    async def _take_turn(self) -> None:
        if not await self.wait():
            raise self._refusal("Your requests have had more than their share of the server's time.")

    def _refusal(self, cause: str) -> Refusal:
        seconds = max(1, math.ceil(self._delay()))
        return Refusal("too_many_requests", f"{cause} Try again in {seconds}s.", retry_after=seconds)

    async def serve(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """Raises a Refusal only before anything has been done."""
        is_crowded = self._open >= MOST_POLLS and not self._is_of_replicas
        if is_crowded and (self._open >= MOST_OPEN or _LONG_POLL.search(scope["query_string"])):
            raise self._refusal(f"You have {self._open} requests under way, which is the most at once.")
        held = 0

        async def receive_in_turn() -> Message:
            nonlocal held
            message = await receive()
            if size := len(message.get("body", b"")):
                held, self._held = held + size, self._held + size
                if self._held > MOST_HELD:
                    raise self._refusal(f"Your requests under way hold over {format_bytes(MOST_HELD)} together.")
                if not message.get("more_body"):  # Or many could be let in first, and all be completed at once.
                    await self._take_turn()
            return message

        self._open += 1
        before = _line.set(self)
        try:
            await self._take_turn()
            await _timed(app(scope, receive_in_turn, send), self.charge)
        finally:
            _line.reset(before)
            # Not at once, or a flood of requests that never pause would look like one at a time.
            asyncio.get_running_loop().call_soon(self._close, held)

    def _close(self, held: int) -> None:
        self._open, self._held = self._open - 1, self._held - held


_line: ContextVar[Line | None] = ContextVar("line", default=None)


class Lines:
    def __init__(self) -> None:
        self._shares = Shares()
        self._lines: WeakValueDictionary[str, Line] = WeakValueDictionary()

    def of_user(self, user: str) -> Line:
        return self._of(f"user {user}")

    def of_replicas(self, owner: str | None) -> Line:
        """Apart from their owner's own, so that nothing else that the owner does can cost a lease."""
        return self._of(f"replicas {owner}", is_of_replicas=True)

    def of_stranger(self, scope: Scope) -> Line:
        address, *_ = scope.get("client") or [None]
        return self._of(f"stranger {scope['state']['peer'] or address}")

    def _of(self, caller: str, *, is_of_replicas: bool = False) -> Line:
        if (line := self._lines.get(caller)) is None:
            line = self._lines[caller] = Line(self._shares, caller, is_of_replicas=is_of_replicas)
        return line


@types.coroutine
def _timed(work: Awaitable[None], charge: Callable[[float], None]) -> Generator[Any, Any, None]:
    """Charges each stretch for which the work holds the thread, and none of its waiting."""
    steps = work.__await__()
    resume: Callable[[Any], Any] = steps.send
    given = None
    while True:
        began = time.monotonic()
        try:
            awaited = resume(given)
        except StopIteration:
            return
        finally:
            charge(time.monotonic() - began)
        try:
            resume, given = steps.send, (yield awaited)
        except BaseException as error:
            resume, given = steps.throw, error


async def let_others_in() -> None:
    """For a request that goes on for long: lets others in, and waits while its caller is over their share."""
    await asyncio.sleep(0)
    if line := _line.get():
        await line.wait()


async def in_a_thread(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """It shares the interpreter with the loop, so it is charged too, and a caller has one thread at a time."""
    if (line := _line.get()) is None:
        return await asyncio.to_thread(work, *arguments)
    seconds = 0.0

    def timed() -> T:
        nonlocal seconds
        began = time.thread_time()
        try:
            return work(*arguments)
        finally:
            seconds = time.thread_time() - began

    async with line.thread:
        await line.wait()
        try:
            return await asyncio.to_thread(timed)
        finally:
            line.charge(seconds)


class Bill:
    """Divides the time of a batch, with its pass and its commit, as its callers' own operations took."""

    def __init__(self) -> None:
        self._taken: dict[Line, float] = defaultdict(float)

    async def run(
        self, operation: Callable[[B], T], post: Callable[[Callable[[B], Any]], Awaitable[tuple[T] | None]]
    ) -> T:
        """`post` has the writer run an operation in its next batch."""
        line = _line.get()

        def metered(batch: B) -> tuple[T] | None:
            """None if it is left for a later batch."""
            if line is None:
                return (operation(batch),)
            if self._taken[line] > PART_OF_A_BATCH:
                return None
            began = time.monotonic()
            try:
                return (operation(batch),)
            finally:
                self._taken[line] += time.monotonic() - began

        while (outcome := await post(metered)) is None:
            await let_others_in()
        return outcome[0]

    @contextmanager
    def batch(self) -> Iterator[None]:
        began, before = time.monotonic(), _line.set(None)  # The tasks that a batch starts are no caller's.
        try:
            yield
        finally:
            _line.reset(before)
            seconds, total = time.monotonic() - began, sum(self._taken.values())
            for line, taken in self._taken.items():
                line.charge(total and seconds * taken / total)
            self._taken.clear()
