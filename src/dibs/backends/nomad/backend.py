"""The Nomad back end as the server sees it."""

import asyncio
import errno
import socket
from collections.abc import Callable, Collection, Mapping, Sequence

from dibs.backends.contract import LogChunk, NodeFacts, Observation, Program, Tenancy, WantedNode, Work
from dibs.backends.engines.dialling import dial
from dibs.backends.engines.kept_logs import KeptLogs
from dibs.backends.engines.programs import check_program
from dibs.backends.nomad import script
from dibs.backends.nomad.api import Api, NomadError
from dibs.backends.nomad.attempt import AFTER_A_FAILURE, Attempt
from dibs.backends.nomad.cluster import Cluster
from dibs.backends.nomad.job_spec import account_for
from dibs.backends.nomad.names import Names
from dibs.backends.nomad.records import Records
from dibs.backends.nomad.starting import Context
from dibs.core.events import Order, Report
from dibs.core.jobs.ids import AttemptId
from dibs.core.policy.model import Policy
from dibs.core.policy.nomad import Driver


class NomadBackend:
    # These are set by `open`.
    _cluster: Cluster
    _context: Context

    def __init__(self, tenancy: Tenancy, url: str, environment: Mapping[str, str]) -> None:
        """`environment` has NOMAD_TOKEN and the like."""
        self._tenancy, self._names = tenancy, Names(tenancy.site)
        self._api = Api(url, environment, tenancy.in_touch)
        self._logs = KeptLogs(tenancy.logs)
        self._attempts: dict[AttemptId, Attempt] = {}
        self._watching: dict[AttemptId, asyncio.Task[None]] = {}
        self._releasing: dict[AttemptId, asyncio.Task[None]] = {}

    @property
    def namespace(self) -> str:
        return self._api.namespace

    async def open(self, policy: Policy, report: Callable[[Report], None]) -> None:
        self._tenancy.logs.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._cluster = Cluster(self._api, self._names, policy, report, self._spread_news)
        records = Records(self._api, self._names)
        self._context = Context(self._tenancy, self._api, records, self._cluster, self._logs, report)
        self._api.open()
        try:
            await self._cluster.open()
        except BaseException:
            await self._api.close()
            raise

    def set_policy(self, policy: Policy) -> None:
        self._cluster.policy = policy
        self._cluster.publish()

    async def check(self, user: str, program: Program, *, command_may_appear: bool) -> Sequence[str]:
        """The nodes' files cannot be seen from here, so a missing command shows only when it runs."""
        settings = self._cluster.policy.nomad
        account_for(user, self._tenancy.owner, settings.driver)
        check_program(program, script.quote)
        mounted = any(f"{program.directory}/".startswith(f"{each.path.rstrip('/')}/") for each in settings.volumes)
        if settings.driver is Driver.RAW_EXEC or mounted:
            return ()
        return [f"On Nomad it will not start in {program.directory}, which is in none of the policy's nomad.volumes."]

    def obey(self, order: Order, work: Work | None) -> None:
        which = AttemptId(order.job, order.attempt)
        if which not in self._attempts:
            self._attempts[which] = Attempt(self._context, which, work)
            self._watching[which] = asyncio.create_task(self._see_through(which, self._attempts[which]))
        self._attempts[which].obey(order)

    async def catch_up(self) -> None:
        for attempt in list(self._attempts.values()):
            await attempt.caught_up.wait()

    async def observe(self) -> Mapping[AttemptId, Observation]:
        return {which: seen for which, each in self._attempts.items() if each.run and (seen := each.run.observe())}

    async def connect(self, replica: AttemptId) -> socket.socket:
        live = (each for each in self._cluster.ours.get(replica, ()) if each["ClientStatus"] == "running")
        ports = [port for each in live for port in each["AllocatedResources"]["Shared"]["Ports"] or ()]
        if not ports:
            raise ConnectionRefusedError(errno.ECONNREFUSED, f"Replica {replica.job} has no address")
        return await dial(ports[0]["HostIP"], ports[0]["Value"])

    def read_log(self, attempt: AttemptId, offset: int, most: int, sidecar: str | None = None) -> LogChunk:
        if attempt in self._attempts:
            self._attempts[attempt].note_reader()
        return self._logs.read(attempt, offset, most, sidecar)

    def facts(self, node: str) -> NodeFacts:
        found = self._cluster.named.get(node)
        return NodeFacts([], {}, []) if found is None else found.facts(self._cluster.policy.nomad)

    async def close(self) -> None:
        tasks = [*self._watching.values(), *self._releasing.values()]
        for which in list(self._attempts):
            self.disown(which)
        for task in self._releasing.values():
            task.cancel()
        await asyncio.gather(*tasks, self._cluster.close(), return_exceptions=True)
        await self._api.close()

    def release(self, attempt: AttemptId) -> None:
        self.disown(attempt)
        if attempt not in self._releasing:
            self._releasing[attempt] = asyncio.create_task(self._remove(attempt))

    def disown(self, attempt: AttemptId) -> None:
        if attempt in self._attempts:
            self._forget(attempt).cancel()

    def standing(self) -> Collection[AttemptId]:
        return self._cluster.jobs | self._cluster.verdicts

    def want_nodes(self, wanted: Sequence[WantedNode]) -> None:
        """Nomad has no autoscaler of its own. Its pools grow by an administrator's command."""

    def trouble(self) -> str | None:
        return self._cluster.trouble()

    def _spread_news(self) -> None:
        for attempt in self._attempts.values():
            attempt.hear_news()

    def _forget(self, which: AttemptId) -> asyncio.Task[None]:
        self._attempts.pop(which).caught_up.set()
        return self._watching.pop(which)

    async def _see_through(self, which: AttemptId, attempt: Attempt) -> None:
        ending = await attempt.see_through()
        self._forget(which)
        attempt.report(ending)

    async def _remove(self, attempt: AttemptId) -> None:
        while True:
            try:
                await self._context.records.remove(attempt)
                break
            except NomadError:
                await asyncio.sleep(AFTER_A_FAILURE)
        self._cluster.jobs.discard(attempt)
        self._cluster.verdicts.discard(attempt)
        del self._releasing[attempt]
