"""A replica's main process and each of its side-cars as work of its own, since an engine limits them one by one."""

from dibs.backends.contract import Work
from dibs.core.resources import Amount


def main_share(work: Work) -> Work:
    theirs = Amount(sum(each.cpu for each in work.sidecars), sum(each.memory for each in work.sidecars))
    return work._replace(
        amount=work.amount - theirs,
        cpu_limit=work.cpu_limit and work.cpu_limit - theirs.cpu,
        memory_limit=work.memory_limit and work.memory_limit - theirs.memory,
    )


def sidecar_shares(work: Work) -> dict[str, Work]:
    plain = work._replace(cpu_limit=None, memory_limit=None, health=None)
    return {
        name: plain._replace(program=work.program._replace(command=command), amount=Amount(cpu, memory))
        for name, command, cpu, memory in work.sidecars
    }
