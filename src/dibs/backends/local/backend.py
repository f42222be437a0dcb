"""The local back end as the server sees it: passes orders to the launcher, and replaces it if it dies."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dibs.backends.contract import LogChunk, NodeFacts, Program, Report, Work
from dibs.backends.local import capacity, enforcement, logs, programs
from dibs.backends.local.capacity import Declared
from dibs.backends.local.environment import job_environment
from dibs.backends.local.launcher.accounts import not_the_owner
from dibs.backends.local.launcher.files import remembered
from dibs.backends.local.launcher.messages import Command, Exited, Launch, Ready
from dibs.backends.local.link import Link
from dibs.backends.local.standby_link import Standby
from dibs.core.events import AttemptExited, NodeLost, NodeSeen, Order
from dibs.core.jobs import JobId
from dibs.core.policy.model import Policy
from dibs.core.reasons import Refusal
from dibs.core.resources import NodeSpec

RESTART_DELAY, LONGEST_RESTART_DELAY = 0.1, 10.0

log = logging.getLogger(__name__)


class LocalBackend:
    runs_images = False

    # These are set by `open`.
    _policy: Policy
    _report: Callable[[Report], None]
    _ready: Ready

    def __init__(self, spool: Path, declared: Declared, owner: str, *, use_cgroups: bool = True) -> None:
        """It runs only the work of `owner`, who is running it, unless `serve_everyone` is called."""
        self._spool = spool.absolute()
        self._jobs = self._spool / "jobs"
        for directory in (self._spool, self._jobs):
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._name = remembered(str(self._spool / "node"), socket.gethostname().partition(".")[0] or "localhost")
        self._machine = capacity.detect()
        self._owner = owner
        self._standby: Standby | None = None
        self._declared = declared
        self._use_cgroups = use_cgroups
        self._link: Link | None = None
        self._listener: asyncio.Task[None] | None = None
        self._live: dict[tuple[str, int], Command] = {}  # The latest order for each attempt, to tell a new launcher.
        self._syncs: list[asyncio.Event] = []

    def serve_everyone(self, server_uid: int, server_gid: int) -> None:
        """Root calls this before `open`, and may then become that account for good."""
        self._standby = Standby(self._spool, server_uid, server_gid, use_cgroups=self._use_cgroups)
        self._jobs = self._standby.jobs

    async def open(self, policy: Policy, report: Callable[[Report], None]) -> None:
        self._policy, self._report = policy, report
        link = await self._connect()
        self._listener = asyncio.create_task(self._listen(link))

    def set_policy(self, policy: Policy) -> None:
        before, self._policy = self._node(), policy
        if self._link is not None and self._node() != before:
            self._report(NodeSeen(self._node()))

    async def check(self, user: str, program: Program, *, command_may_appear: bool) -> None:
        if self._standby is not None:
            problem = await self._standby.problem_with(user, program, command_may_appear=command_may_appear)
        elif user == self._owner:
            problem = programs.problem_with(program, command_may_appear=command_may_appear)
        else:
            problem = programs.cannot_run(not_the_owner(user))
        if problem:
            raise Refusal("invalid", problem)

    def obey(self, order: Order, work: Work | None) -> None:
        command: Command = {
            "kind": order.wanted.value,
            "job": str(order.job),
            "attempt": order.attempt,
            "grace": order.grace,
            "launch": None if work is None else self._launch(order, work),
        }
        self._live[command["job"], order.attempt] = command
        if self._link is not None:
            self._link.send(command)

    async def catch_up(self) -> None:
        done = asyncio.Event()
        self._syncs.append(done)
        if self._link is not None:
            self._link.send({"kind": "sync"})
        await done.wait()

    def read_log(self, job: JobId, offset: int, most: int) -> LogChunk:
        return logs.read(self._jobs / str(job), offset, most)

    def facts(self, node: str) -> NodeFacts:
        offer = self._offer()
        return NodeFacts(offer.derivation, *enforcement.describe(self._ready, has_gpus=bool(offer.gpus)))

    async def close(self) -> None:
        if self._listener is not None:
            self._listener.cancel()
            with suppress(asyncio.CancelledError):
                await self._listener
        if self._link is not None:
            link, self._link = self._link, None
            await link.close()
        if self._standby is not None:
            self._standby.close()

    def _offer(self) -> capacity.Offer:
        return capacity.offer(self._machine, self._declared, self._policy.reserve)

    def _node(self) -> NodeSpec:
        offer, declared = self._offer(), self._declared
        return NodeSpec(
            self._name, offer.cpu, offer.memory, offer.gpus, node_type=declared.node_type, labels=declared.labels
        )

    def _launch(self, order: Order, work: Work) -> Launch:
        return {
            "user": None if self._standby is None and work.user == self._owner else work.user,
            "command": list(work.program.command),
            "directory": work.program.directory,
            "environment": job_environment(order.job, order.attempt, work),
            "cpu": work.amount.cpu,
            "memory": work.amount.memory,
            "cpu_limit": work.cpu_limit or work.amount.cpu,
            "memory_limit": work.memory_limit or work.amount.memory,
            "log_cap": self._policy.logs.max_size,
        }

    async def _connect(self) -> Link:
        link, self._ready = await Link.start(self._spool, self._standby, use_cgroups=self._use_cgroups)
        self._link = link
        for command in self._live.values():
            link.send(command)
        for _ in self._syncs:
            link.send({"kind": "sync"})
        self._report(NodeSeen(self._node()))
        return link

    async def _listen(self, link: Link) -> None:
        while True:
            while message := await link.receive():
                if message["kind"] == "exited":
                    self._exited(message)
                else:
                    self._syncs.pop(0).set()
            log.warning("The job launcher has died. Jobs are running on; starting another.")
            self._link = None
            self._report(NodeLost(self._name))
            await link.close()
            link = await self._reconnect()

    async def _reconnect(self) -> Link:
        delay = RESTART_DELAY
        while True:
            await asyncio.sleep(delay)
            try:
                return await self._connect()
            except (Refusal, OSError) as error:
                log.warning("%s", error)
                delay = min(2 * delay, LONGEST_RESTART_DELAY)

    def _exited(self, message: Exited) -> None:
        self._live.pop((message["job"], message["attempt"]), None)
        job = JobId.parse(message["job"])
        self._report(AttemptExited(job, message["attempt"], ago=message["ago"], **message["outcome"]))
