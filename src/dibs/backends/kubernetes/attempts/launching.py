"""Creates attempts' pods a few at a time, so that a large array holds up neither the server nor a stop."""

import asyncio
from collections.abc import Callable
from time import monotonic

from dibs.backends.contract import Work
from dibs.backends.engines.endings import stopped_before_start
from dibs.backends.kubernetes import manifests
from dibs.backends.kubernetes.attempts import endings
from dibs.backends.kubernetes.connection.api import AT_ONCE, Refused
from dibs.backends.kubernetes.nodes import Nodes
from dibs.backends.kubernetes.pods import Pods
from dibs.backends.kubernetes.programs import check, local_account
from dibs.core.events import AttemptExited
from dibs.core.jobs.ids import AttemptId
from dibs.core.policy.kubernetes import Account
from dibs.core.policy.model import Policy
from dibs.core.reasons import Refusal

SPARE_TURNS = 2
REMEMBER_ACCOUNTS_FOR = 10


class Launcher:
    def __init__(self, pods: Pods, nodes: Nodes) -> None:
        self._pods, self._nodes = pods, nodes
        self._turns = asyncio.Semaphore(AT_ONCE - SPARE_TURNS)
        self._accounts: dict[str, tuple[float, Account | None]] = {}

    async def launch(
        self, attempt: AttemptId, work: Work | None, policy: Policy, is_stopped: Callable[[], bool]
    ) -> AttemptExited | None:
        """An exit, if it can have no pod."""
        async with self._turns:
            if work is None or is_stopped():
                manifest = manifests.tombstone_for(self._pods.site, attempt, endings.STOPPED.text, policy.kubernetes)
            else:
                try:
                    check(work.program)
                except Refusal as refusal:
                    return endings.troubled(attempt, "not_created", refusal.reason.message)
                launch = manifests.Launch(self._pods.site, attempt, work, await self._account_of(work.user, policy))
                if node := self._nodes.known.get(work.node):
                    launch = launch._replace(gpu_resource=node.gpu_resource)
                manifest = manifests.pod_for(launch, policy)
            try:
                await self._pods.create(attempt, manifest)
            except Refused as error:
                return stopped_before_start(attempt) if is_stopped() else endings.not_created(attempt, error)
        return None

    async def _account_of(self, user: str, policy: Policy) -> Account:
        if user in policy.kubernetes.users:
            return policy.kubernetes.users[user]
        if user not in self._accounts or self._accounts[user][0] < monotonic():
            self._accounts[user] = monotonic() + REMEMBER_ACCOUNTS_FOR, await asyncio.to_thread(local_account, user)
        return self._accounts[user][1] or policy.kubernetes.default_user
