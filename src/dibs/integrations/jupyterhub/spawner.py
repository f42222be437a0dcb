"""The Spawner: the hub's side of a user's server."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar

from jupyterhub.spawner import Spawner
from tornado.web import HTTPError
from traitlets import Unicode, default

from dibs.client import Client, DibsError, Unavailable
from dibs.client.calls import Json
from dibs.core.text.units import DAY
from dibs.integrations.jupyterhub.options import checked, form_for, options_in
from dibs.integrations.jupyterhub.service import Attempt, Ending, Listening, UserService, service_name

LOOK_EVERY = 0.5
LOOKS_PER_ESTIMATE = 10  # An estimate plays the queue forward, which costs the server far more than a look.

T = TypeVar("T")

# Not the loop's own threads, which the hub needs even while Dibs hangs.
_threads = ThreadPoolExecutor(8, "dibs")


class Refused(HTTPError):
    """The hub shows `jupyterhub_message` to the user, as text."""

    def __init__(self, error: DibsError) -> None:
        super().__init__(503 if isinstance(error, Unavailable) else 400, "%s", error.message)
        self.jupyterhub_message = error.message


class DibsSpawner(Spawner):  # type: ignore[misc]
    service_name = Unicode(
        "jupyterhub", help="What each user's server is called in Dibs. Two hubs of one site need different names."
    ).tag(config=True)

    @default("start_timeout")
    def _outlast_any_queue(self) -> int:
        return 365 * DAY

    @default("poll_interval")
    def _notice_ends_soon(self) -> int:
        return 10

    @default("env_keep")
    def _nothing_of_the_hubs(self) -> list[str]:
        return []

    @default("options_form")
    def _own_form(self) -> object:
        return DibsSpawner._form

    @default("options_from_form")
    def _own_fields(self) -> object:
        return options_in

    @default("apply_user_options")
    def _left_to_start(self) -> object:
        return lambda spawner, options: None

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._attempt: Attempt | None = None
        self._ended: str | None = None
        self._news: Json | None = None  # Only while it starts.
        self._status: int | None = None  # None while Dibs may have a service to stop.
        self._turn = asyncio.Lock()

    def get_state(self) -> Json:
        return {**super().get_state(), "attempt": self._attempt, "ended": self._ended}

    def load_state(self, state: Json) -> None:
        super().load_state(state)
        self._attempt = Attempt(*state["attempt"]) if state.get("attempt") else None
        self._ended = state.get("ended")

    def clear_state(self) -> None:
        """Why it ended is kept for the next form."""
        super().clear_state()
        self._attempt = None

    async def start(self) -> tuple[str, int]:
        """If this fails, is cancelled or times out, the hub calls `poll`, which clears up."""
        self._ended, self._status = None, 0
        self._news = {"progress": 10, "message": "Asking Dibs for room."}
        try:
            options = checked(self.user_options)
            await self._ask(UserService.stop)  # A hub that lost its database may have left one.
            self._status = None
            command, variables = [*self.cmd, *self.get_args()], self.get_env()
            await self._ask(lambda service: service.start(command, variables, options))
            self._attempt, host, port = await self._until_listening()
        except DibsError as error:
            raise Refused(error) from None
        finally:
            self._news = None
        return host, port

    async def progress(self) -> AsyncIterator[Json]:
        told = None
        while True:  # The hub stops reading when the start has ended.
            if self._news and self._news != told:
                yield dict(told := self._news)
            await asyncio.sleep(LOOK_EVERY)

    async def poll(self) -> int | None:
        if self._news is not None:
            return None
        if self._status is not None:
            return self._status
        try:
            ending = None
            if attempt := self._attempt:
                if (ending := await self._ask(lambda service: service.ending_of(attempt))) is None:
                    return None
                self.log.warning("The server of %s ended. %s", self._log_name, ending.message)
                self._ended = ending.message
            await self._ask(UserService.stop)  # Or Dibs would start it again, or go on with a start that was given up.
        except DibsError as error:
            self.log.warning("Taking the server of %s to be running still. %s", self._log_name, error)
            return None
        self._status = ending.status if ending else 0
        return self._status

    async def stop(self, now: bool = False) -> None:
        """Waits out an outage, since the hub forgets the server as soon as this returns."""
        while True:
            with suppress(Unavailable):
                if not await self._ask(UserService.stop):
                    self._status = 0
                    return
            await asyncio.sleep(LOOK_EVERY)

    async def _form(self) -> str:
        try:
            profiles, limits = await self._ask(UserService.offer)
        except DibsError as error:
            raise Refused(error) from None
        return form_for(profiles, limits, self.user_options, self._ended)

    async def _until_listening(self) -> Listening:
        looks = count()
        while True:
            try:
                seen = await self._ask(UserService.look)
                if isinstance(seen, Listening):
                    return seen
                if isinstance(seen, Ending):
                    raise DibsError("failed", f"The server did not start. {seen.message}")
                if seen.is_placed:
                    self._news = {"progress": 70, "message": "It has room, and is starting."}
                elif next(looks) % LOOKS_PER_ESTIMATE == 0:
                    why = await self._ask(partial(UserService.why, replica=seen.replica))
                    self._news = {"progress": 30, "message": f"In the queue. {why}"}
            except Unavailable:
                self._news = {"message": "Dibs is not answering just now. Your place in the queue is kept."}
            await asyncio.sleep(LOOK_EVERY)

    async def _ask(self, question: Callable[[UserService], T]) -> T:
        """In turn, and to its end even if the asker is cancelled, so that a stop never overtakes a start."""
        user, name = self.user.name, service_name(self.service_name, self.name)

        def answer() -> T:
            with Client(acting_as=user, start_server=False) as client:
                return question(UserService(client, user, name))

        async def in_turn() -> T:
            async with self._turn:
                return await asyncio.get_running_loop().run_in_executor(_threads, answer)

        return await asyncio.shield(in_turn())
