"""Another server, as a controller that the leader can use like its own."""

import asyncio
import json
import socket
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from pydantic import TypeAdapter

from dibs.backends.contract import LogChunk, Measurement, Observation, Program, Signal, Work
from dibs.core.events import Order
from dibs.core.jobs.ids import AttemptId
from dibs.core.policy.model import Policy
from dibs.core.reasons import Refusal
from dibs.core.resources import BackendName
from dibs.server.control.contract import Whereabouts
from dibs.server.peers import wire
from dibs.server.peers.link import Link
from dibs.server.peers.requests import BYTES
from dibs.store.store import Store

CONNECTED = b"+"
_OBSERVATIONS = TypeAdapter(list[tuple[AttemptId, Observation]])
_MEASUREMENTS = TypeAdapter(list[tuple[AttemptId, Measurement]])


class RemoteController:
    def __init__(self, name: str, link: Link, address: tuple[str, int], key: bytes, store: Store) -> None:
        self.name, self.link = name, link
        self._address, self._key, self._store = address, key, store

    def set_policy(self, policy: Policy) -> None:
        self.link.tell("set_policy", self.policy_text())

    def policy_text(self) -> str:
        stored = self._store.policy()
        return stored.text if stored else ""

    def keep_only(self, attempts: Sequence[AttemptId]) -> None:
        self.link.tell("keep_only", attempts)

    def obey(self, order: Order, work: Work | None) -> None:
        self.link.tell("obey", order, work)

    def signal(self, attempt: AttemptId, signal: Signal) -> None:
        self.link.tell("signal", attempt, signal)

    def release(self, where: Whereabouts) -> None:
        self.link.tell("release", where)

    def disown(self, where: Whereabouts) -> None:
        self.link.tell("disown", where)

    async def catch_up(self) -> None:
        with suppress(Refusal):  # Its node is then reported lost.
            await self.link.ask("catch_up")

    async def check(self, backend: BackendName, user: str, program: Program, command_may_appear: bool) -> Sequence[str]:
        try:
            return list(await self.link.ask("check", backend, user, program, command_may_appear))
        except Refusal:
            if self.link.is_open:
                raise
            return ()  # The job can wait for it to return, unchecked.

    async def observe(self) -> Mapping[AttemptId, Observation]:
        return dict(_OBSERVATIONS.validate_python(await self.link.ask("observe")))

    async def measure(self) -> Mapping[AttemptId, Measurement]:
        return dict(_MEASUREMENTS.validate_python(await self.link.ask("measure")))

    async def connect(self, where: Whereabouts) -> socket.socket:
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(await wire.dial(self._key, *self._address, wire.Purpose.REPLICA))
            await asyncio.get_running_loop().sock_sendall(connection, json.dumps(where).encode() + b"\n")
            await wire.receive(connection, len(CONNECTED))
            on_failure.pop_all()
        return connection

    async def read_log(self, where: Whereabouts, offset: int, most: int, sidecar: str | None) -> LogChunk:
        text, next_offset, more = await self.link.ask("read_log", where, offset, most, sidecar)
        return LogChunk(text.encode(BYTES), next_offset, more)

    async def remove_logs(self, older_than: float, sparing: Sequence[str]) -> None:
        await self.link.ask("remove_logs", older_than, sparing)
