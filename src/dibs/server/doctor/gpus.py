"""Who is on the GPUs of this machine, against who was given them."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from dibs.backends.local.gpu_processes import GpuProcess
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job
from dibs.core.reasons import jobs_listing
from dibs.core.text.units import MIB, format_bytes
from dibs.server.auth.access import Caller
from dibs.server.doctor.findings import Finding, problem, warning

A_DESKTOP = 512 * MIB  # Drawing that takes less is left unsaid.


class Dealt(NamedTuple):
    """`pids` lacks a job whose processes are not known, such as one that has only just started."""

    offered: Collection[int]
    jobs: Collection[Job]
    pids: Mapping[JobId, Collection[int]]


def about_processes(processes: Collection[GpuProcess], dealt: Dealt, caller: Caller) -> Iterator[Finding]:
    job_of = {pid: job for job in dealt.jobs for pid in dealt.pids.get(job.id, ())}
    for process in processes:
        if process.only_draws and (process.memory or 0) < A_DESKTOP:
            continue
        holders = [job for job in dealt.jobs if job.live and process.device in job.live.amount.device_indexes]
        job, message = job_of.get(process.pid), _describe(process, caller)
        details = {"gpu": process.device, "pid": process.pid, "user": process.user, "memory": process.memory}
        if job is not None:
            if job not in holders:
                fix = "Its owner should ask with --gpu, and leave CUDA_VISIBLE_DEVICES as Dibs sets it."
                message += f" It is part of {job.label}, which was not given that GPU."
                yield problem("gpus", message, fix, job=str(job.id), **details)
        elif process.device not in dealt.offered:
            continue
        elif holders and (process.user is None or any(each.id not in dealt.pids for each in holders)):
            message += f" Dibs cannot tell whether it is part of {jobs_listing([each.id for each in holders])}."
            fix = "Ask again in a moment. A server in a container needs the host's process ids to tell."
            yield warning("gpus", message, fix, **details)
        else:
            given = f"has given it to {jobs_listing([each.id for each in holders])}" if holders else "counts it as free"
            fix = "Have it stopped or run as a job, or keep that GPU out of the server's CUDA_VISIBLE_DEVICES."
            message += f" That is outside Dibs, which {given}."
            yield (warning if process.only_draws else problem)("gpus", message, fix, **details)


def _describe(process: GpuProcess, caller: Caller) -> str:
    """Only its owner and administrators learn what it is running."""
    name = process.name if process.user and caller.speaks_for(process.user) else None
    known = ", ".join(filter(None, [name, process.user]))
    holds = "is using" if process.memory is None else f"holds {format_bytes(process.memory)} of"
    return f"Process {process.pid}{f' ({known})' if known else ''} {holds} GPU {process.device}."
