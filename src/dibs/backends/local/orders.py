"""Puts orders into the launcher's terms, and its reports into the core's."""

from collections.abc import Sequence
from typing import Any

from dibs.backends.contract import Sidecar, Work
from dibs.backends.environment import job_environment
from dibs.backends.local.launcher.messages import Command, Exited, HealthPlan, Launch
from dibs.backends.local.launcher.spool import stamp_of
from dibs.core.events import AttemptExited, Order
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Wanted
from dibs.core.policy.model import Policy
from dibs.core.reasons import Reason
from dibs.core.resources import Amount
from dibs.core.text.units import WHOLE

NODE_OUT_OF_MEMORY = Reason(
    "node_out_of_memory", "Its node ran out of memory, and the kernel killed it although it was within its own limit."
)


def command_for(order: Order, work: Work | None, policy: Policy, own_user: str | None) -> Command:
    """`own_user` is the owner of a personal server."""

    def launch(share: Work) -> Launch:
        return {
            "user": None if share.user == own_user else share.user,
            "command": list(share.program.command),
            "directory": share.program.directory,
            "environment": job_environment(order.job, order.attempt, share),
            "cpu": share.amount.cpu,
            "memory": share.amount.memory,
            "cpu_limit": share.cpu_limit or share.amount.cpu,
            "memory_limit": share.memory_limit or share.amount.memory,
            "log_cap": policy.logs.max_size,
            "spares_the_rest": share.listen is not None,  # A notebook outlives its kernel.
            "stamp": stamp_of(share.started),
        }

    command: Command = {
        "kind": order.wanted.value,
        "job": str(order.job),
        "attempt": order.attempt,
        "grace": order.grace if order.wanted is Wanted.STOP else policy.scheduling.grace,
        "launch": None if work is None else launch(_less(work, work.sidecars)),
    }
    if work is not None and work.is_replica:
        command["replica"] = {
            "sidecars": {sidecar.name: launch(_share_of(work, sidecar)) for sidecar in work.sidecars},
            "health": _health_plan(work),
            "listen": None if work.listen is None else work.listen.value,
            "shares_gpu": any(0 < part < WHOLE for part in work.amount.gpus),
        }
    return command


def exit_report(message: Exited) -> AttemptExited:
    outcome: dict[str, Any] = dict(message["outcome"])
    if outcome.pop("below_limit", False) and outcome["out_of_memory"]:
        outcome |= {"out_of_memory": False, "trouble": NODE_OUT_OF_MEMORY}
    return AttemptExited(JobId.parse(message["job"]), message["attempt"], ago=message["ago"], **outcome)


def _less(work: Work, sidecars: Sequence[Sidecar]) -> Work:
    if not sidecars:
        return work
    theirs = Amount(sum(each.cpu for each in sidecars), sum(each.memory for each in sidecars))
    return work._replace(
        amount=work.amount - theirs,
        cpu_limit=work.cpu_limit and work.cpu_limit - theirs.cpu,
        memory_limit=work.memory_limit and work.memory_limit - theirs.memory,
    )


def _share_of(work: Work, sidecar: Sidecar) -> Work:
    program = work.program._replace(command=sidecar.command)
    return Work(
        work.name, work.user, program, Amount(sidecar.cpu, sidecar.memory), is_replica=True, started=work.started
    )


def _health_plan(work: Work) -> HealthPlan | None:
    if (health := work.health) is None:
        return None
    return {"command": list(health.command), "interval": health.interval, "timeout": health.timeout}
