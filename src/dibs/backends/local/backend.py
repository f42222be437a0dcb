"""The local back end as the server sees it: passes orders to the launcher, and replaces it if it dies."""

import asyncio
import errno
import logging
import socket
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from dibs.backends import logs, old_logs
from dibs.backends.contract import LogChunk, Measurement, NodeFacts, Observation, Program, Signal, Work
from dibs.backends.local import capacity, enforcement, orders, programs
from dibs.backends.local.capacity import Declared
from dibs.backends.local.dialling import dial_port, dial_socket
from dibs.backends.local.launcher.accounts import not_the_owner
from dibs.backends.local.launcher.files import remembered, replace_durably
from dibs.backends.local.launcher.messages import Address, Command, FromLauncher, Key, Ready
from dibs.backends.local.launcher.spool import is_sidecar_name, sidecar_directory
from dibs.backends.local.link import Link
from dibs.backends.local.measurer import Measurer
from dibs.backends.local.observer import Observer
from dibs.backends.local.standby_link import Standby
from dibs.core.events import NodeLost, NodeSeen, Order, Report
from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.jobs.model import Wanted
from dibs.core.nodes.spec import NodeSpec, Role
from dibs.core.policy.model import Policy
from dibs.core.reasons import Refusal
from dibs.core.resources import Feature

RESTART_DELAY, LONGEST_RESTART_DELAY = 0.1, 10.0
CONNECT_PATIENCE, REDIAL_DELAY = 10.0, 0.05
TIME_TO_KILL = 3  # How long after its grace period a stopping job may keep the server from closing.
REMOVED_AT_ONCE = 50  # The launcher starts nothing meanwhile.

log = logging.getLogger(__name__)


class LocalBackend:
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
        if declared.name:
            replace_durably(str(self._spool / "node"), declared.name)
        self.name = remembered(str(self._spool / "node"), _usual_name(declared.role))
        self.role = declared.role
        self._machine = capacity.detect()
        self._owner = owner
        self._standby: Standby | None = None
        self._declared = declared
        self.use_cgroups = use_cgroups
        self._link: Link | None = None
        self._listener: asyncio.Task[None] | None = None
        self._live: dict[Key, Command] = {}  # The latest order for each attempt, to tell a new launcher.
        self._all_killed_by = 0.0
        self._syncs: list[asyncio.Event] = []
        self._addresses: dict[Key, Address] = {}
        self._observer = Observer()
        self._measurer = Measurer()

    def serve_everyone(self, server_uid: int, server_gid: int) -> None:
        """Root calls this before `open`, and may then become that account for good."""
        self._standby = Standby(self._spool, server_uid, server_gid, use_cgroups=self.use_cgroups)
        self._jobs = self._standby.jobs

    @property
    def serves_everyone(self) -> bool:
        return self._standby is not None

    @property
    def can_launch(self) -> bool:
        return self._link is not None and (self._standby is None or self._standby.is_alive)

    async def open(self, policy: Policy, report: Callable[[Report], None]) -> None:
        self._policy, self._report = policy, report
        link = await self._start_launcher()
        self._listener = asyncio.create_task(self._listen(link))

    def set_policy(self, policy: Policy) -> None:
        before, self._policy = self.node(), policy
        if self._link is not None and self.node() != before:
            self._report(NodeSeen(self.node()))

    async def check(self, user: str, program: Program, *, command_may_appear: bool) -> Sequence[str]:
        if self._standby is not None:
            problem = await self._standby.problem_with(user, program, command_may_appear=command_may_appear)
        elif user == self._owner:
            problem = programs.problem_with(program, command_may_appear=command_may_appear)
        else:
            problem = programs.cannot_run(not_the_owner(user))
        if problem:
            raise Refusal("invalid", problem)
        return ()

    def obey(self, order: Order, work: Work | None) -> None:
        command = orders.command_for(order, work, self._policy, self._owner if self._standby is None else None)
        self._live[command["job"], order.attempt] = command
        if order.wanted is Wanted.STOP:
            self._all_killed_by = max(self._all_killed_by, time.monotonic() + order.grace + TIME_TO_KILL)
        if work is not None:
            self._measurer.note_gpus((command["job"], order.attempt), work.amount.gpus)
        if work is not None and work.is_replica:
            self._observer.watch(AttemptId(order.job, order.attempt), work.amount.gpus)
        if self._link is not None:
            self._link.send(command)

    def signal(self, attempt: AttemptId, signal: Signal) -> None:
        if self._link is not None:
            self._link.send({"kind": "signal", "job": str(attempt.job), "attempt": attempt.attempt, "signal": signal})

    def stop_all_but(self, attempts: Collection[AttemptId]) -> None:
        for job, number in [key for key, command in self._live.items() if command["kind"] != "stop"]:
            if (attempt := AttemptId(JobId.parse(job), number)) not in attempts:
                self.obey(Order(self.name, *attempt, Wanted.STOP, self._policy.scheduling.grace), None)

    async def see_stops_through(self) -> None:
        """Once the launcher has gone, nobody would end their grace period."""
        while time.monotonic() < self._all_killed_by and any(each["kind"] == "stop" for each in self._live.values()):
            await asyncio.sleep(REDIAL_DELAY)

    async def catch_up(self) -> None:
        done = asyncio.Event()
        self._syncs.append(done)
        if self._link is not None:
            self._link.send({"kind": "sync"})
        await done.wait()

    async def observe(self) -> Mapping[AttemptId, Observation]:
        return await self._observer.observe(self._link)

    async def measure(self) -> Mapping[AttemptId, Measurement]:
        """Of each attempt that can be seen just now. Only this back end measures."""
        return await self._measurer.measure(self._link) if self._link is not None and self._live else {}

    async def processes(self) -> Mapping[JobId, Collection[int]]:
        """Of each job that can be seen just now."""
        return await self._measurer.processes(self._link, [job for job, _ in self._live]) if self._link else {}

    async def connect(self, replica: AttemptId) -> socket.socket:
        if (address := self._addresses.get((str(replica.job), replica.attempt))) is None:
            raise ConnectionRefusedError(errno.ECONNREFUSED, f"Replica {replica.job} has no address")
        async with asyncio.timeout(CONNECT_PATIENCE):
            while True:
                with suppress(BlockingIOError):  # Its queue is full, and a socket cannot say when there is room.
                    return await self._dial(address)
                await asyncio.sleep(REDIAL_DELAY)

    def read_log(self, attempt: AttemptId, offset: int, most: int, sidecar: str | None = None) -> LogChunk:
        directory = self._jobs / str(attempt.job)
        if sidecar is None:
            return logs.read(directory, offset, most)
        if not is_sidecar_name(sidecar):
            return LogChunk(b"", max(0, offset), more=False)
        return logs.read(Path(sidecar_directory(str(directory), sidecar)), offset, most)

    def highest_number(self) -> int:
        return old_logs.highest_number_in(self._jobs)

    async def remove_logs(self, older_than: float, sparing: Collection[str]) -> None:
        old = await asyncio.to_thread(old_logs.find, self._jobs, older_than, sparing)
        for start in range(0, len(old), REMOVED_AT_ONCE):
            running = {job for job, _ in self._live}  # Retried since.
            for job in map(str, old[start : start + REMOVED_AT_ONCE]):
                if self._link is not None and job not in running:
                    self._link.send({"kind": "remove", "job": job})
            await self.catch_up()

    def facts(self, node: str) -> NodeFacts:
        offer = self._offer()
        return NodeFacts(offer.derivation, *enforcement.describe(self._ready, has_gpus=bool(offer.gpus)))

    def overstated(self) -> dict[str, str]:
        return capacity.overstated(self._machine, self._declared, self._offer())

    async def close(self) -> None:
        self._observer.close()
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

    def node(self) -> NodeSpec:
        offer, declared = self._offer(), self._declared
        return NodeSpec(
            self.name,
            offer.cpu,
            offer.memory,
            offer.gpus,
            node_type=declared.node_type,
            labels=declared.labels,
            role=declared.role,
            lacks=frozenset({Feature.IMAGE}),
            address=declared.address,
        )

    async def _dial(self, address: Address) -> socket.socket:
        if isinstance(address.where, int):
            return await dial_port(address.where, address.uid)
        if self._standby is None or address.user is None:
            return dial_socket(address.where, address.uid)
        return await self._standby.dial_socket(address.user, address.where)

    async def _start_launcher(self) -> Link:
        link, self._ready = await Link.start(self._spool, self._standby, use_cgroups=self.use_cgroups)
        self._link = link
        for command in self._live.values():
            link.send(command)
        for _ in self._syncs:
            link.send({"kind": "sync"})
        self._report(NodeSeen(self.node()))
        return link

    async def _listen(self, link: Link) -> None:
        while True:
            while message := await link.receive():
                self._receive(message)
            log.warning("The job launcher has died. Jobs are running on; starting another.")
            self._link = None
            self._report(NodeLost(self.name))
            await link.close()
            link = await self._restart_launcher()

    async def _restart_launcher(self) -> Link:
        delay = RESTART_DELAY
        while True:
            await asyncio.sleep(delay)
            try:
                return await self._start_launcher()
            except (Refusal, OSError) as error:
                log.warning("%s", error)
                delay = min(2 * delay, LONGEST_RESTART_DELAY)

    def _receive(self, message: FromLauncher) -> None:
        if message["kind"] == "exited":
            key = message["job"], message["attempt"]
            self._live.pop(key, None)
            self._addresses.pop(key, None)
            self._observer.forget(key)
            self._measurer.forget(key)
            self._report(orders.exit_report(message))
        elif message["kind"] == "observed":
            self._observer.receive(message["replicas"])
        elif message["kind"] == "measured":
            self._measurer.receive(message)
        elif message["kind"] == "listening":
            self._addresses[message["job"], message["attempt"]] = Address(*message["address"])
        else:
            self._syncs.pop(0).set()


def _usual_name(role: Role) -> str:
    """A server that only controls is often on a machine that is also a node of its cluster."""
    host = socket.gethostname().partition(".")[0] or "localhost"
    return host if role is Role.HYBRID or "dibs" in host else f"dibs-{host}"
