"""Calls between a follower and the leader, both ways, as lines of JSON. Those that need no answer keep their order."""

import asyncio
import inspect
import json
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache
from itertools import count
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from dibs.core.reasons import Refusal

LONGEST_LINE = 2**30
TICK = 0.5

log = logging.getLogger(__name__)


class Link:
    """The other side may call the public methods of what is given to `serve`. Their annotations read the arguments."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._numbers = count(1)
        self._awaited: dict[int, asyncio.Future[Any]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._silence = 0

    @property
    def is_open(self) -> bool:
        return not self._writer.is_closing()

    def tell(self, method: str, *arguments: object) -> None:
        self._send(0, method, arguments)

    async def ask(self, method: str, *arguments: object) -> Any:
        number = next(self._numbers)
        answer = self._awaited[number] = asyncio.get_running_loop().create_future()
        try:
            if not self.is_open:
                raise _gone()
            self._send(number, method, arguments)
            return await answer
        finally:
            del self._awaited[number]

    async def serve(self, methods: object, patience: float) -> None:
        """Until the other side has gone, or has been silent for so many seconds."""
        self.start(self._hang_up_after_silence(patience))
        try:
            with suppress(OSError, EOFError):
                while self.is_open:
                    line = await self._reader.readuntil()
                    self._silence = 0
                    self._receive(methods, *json.loads(line))
        finally:
            self.close()
            for task in self._tasks:
                task.cancel()
            for answer in self._awaited.values():
                if not answer.done():
                    answer.set_exception(_gone())

    def start(self, work: Any) -> None:
        """A task that ends with the link."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def close(self) -> None:
        self._writer.transport.abort()

    def _send(self, number: int, method: str, arguments: object) -> None:
        if self.is_open:
            self._writer.write(json.dumps([number, method, arguments], default=_plain).encode() + b"\n")

    def _receive(self, methods: object, number: int, name: str, arguments: Any) -> None:
        if name in ("=", "!"):
            if (answer := self._awaited.get(number)) and not answer.done():
                answer.set_result(arguments) if name == "=" else answer.set_exception(Refusal(*arguments))
            return
        method = getattr(methods, name.lstrip("_"))
        outcome = method(*_reader_of(method.__func__).validate_python(arguments))
        if inspect.isawaitable(outcome):
            self.start(self._answer(number, outcome))

    async def _answer(self, number: int, outcome: Any) -> None:
        try:
            self._send(number, "=", await outcome)
        except Refusal as refusal:
            self._send(number, "!", [refusal.reason.code, refusal.reason.message])
        except Exception as error:
            log.exception("A call from another server failed.")
            self._send(number, "!", ["unavailable", f"Another server could not do that: {error}"])

    async def _hang_up_after_silence(self, patience: float) -> None:
        """It counts ticks, so that time in which this process itself stood still does not count."""
        while self._silence * TICK < patience:
            self._silence += 1
            await asyncio.sleep(TICK)
        self.close()


def _gone() -> Refusal:
    return Refusal("unavailable", "Contact with another server was lost. Try again.")


@cache
def _reader_of(function: Callable[..., Any]) -> TypeAdapter[tuple[Any, ...]]:
    hints = tuple(hint for name, hint in get_type_hints(function).items() if name != "return")
    return TypeAdapter(tuple[hints])  # type: ignore[valid-type]


def _plain(value: Any) -> object:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return dict(value) if isinstance(value, Mapping) else list(value)
