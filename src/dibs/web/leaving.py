"""Giving up long work when whoever asked for it has gone."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from starlette.requests import Request

from dibs.core.reasons import Refusal

T = TypeVar("T")


async def while_they_wait(request: Request, work: Coroutine[Any, Any, T]) -> T:
    async def hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, listening = asyncio.create_task(work), asyncio.create_task(hang_up())
    try:
        await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise Refusal("unavailable", "Nobody was waiting for the answer any more.")
        return working.result()
    finally:
        working.cancel()
        listening.cancel()
