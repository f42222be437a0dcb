"""The environment that a job runs in: its owner's, and what Dibs has to tell it."""

import re
from collections.abc import Mapping

from dibs.backends.contract import Work
from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.text.units import WHOLE, as_number

DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"
THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMEXPR_MAX_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "JULIA_NUM_THREADS",
)
OUR_THREAD_COUNTS = "DIBS_THREAD_DEFAULTS"  # Lets a job that is submitted from inside a job tell ours from the user's.


# These describe the machine that a job was submitted on, and would mislead it in an image.
_OF_A_MACHINE = re.compile(
    r"(.*PATH|.*HOME|USER|LOGNAME|SHELL|SHLVL|(OLD)?PWD|_|HOSTNAME|TMPDIR|DISPLAY|MAIL|LANG|LANGUAGE|VIRTUAL_ENV"
    r"|SSL_CERT_.*|.*_CA_BUNDLE|(LD|LC|SSH|XDG|DBUS|CONDA|PYENV|CUDA|NVIDIA|KUBERNETES|NOMAD|BASH_FUNC)_.*)",
    re.DOTALL,
)
_TOLD_AFRESH = ("DIBS_ARRAY_ID", "DIBS_TASK_ID", "DIBS_RANK", "DIBS_NODES", "DIBS_PEERS")


def job_environment(job: JobId, attempt: int, work: Work) -> dict[str, str]:
    """For a process on a machine whose GPUs Dibs itself deals out."""
    return {
        "PATH": DEFAULT_PATH,
        **host_environment(job, attempt, work),
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, work.amount.device_indexes)),
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
    }


def host_environment(job: JobId, attempt: int, work: Work) -> dict[str, str]:
    users = _without_outer_job(work.program.environment)
    return _with_ours(users | ({"PWD": work.program.directory} if "PWD" in users else {}), job, attempt, work)


def image_environment(job: JobId, attempt: int, work: Work) -> dict[str, str]:
    users = _without_outer_job(work.program.environment)
    portable = {
        name: value for name, value in users.items() if name in work.chosen or not _OF_A_MACHINE.fullmatch(name)
    }
    return _with_ours(portable, job, attempt, work)


def _with_ours(users: Mapping[str, str], job: JobId, attempt: int, work: Work) -> dict[str, str]:
    threads = str(max(1, -(-work.amount.cpu // WHOLE)))
    thread_counts = {name: threads for name in THREAD_COUNTS if name not in users}
    return {
        **users,
        **thread_counts,
        **_place_among_others(job, work),
        OUR_THREAD_COUNTS: ",".join(f"{name}={count}" for name, count in thread_counts.items()),
        "DIBS_JOB_ID": str(job),
        "DIBS_JOB_NAME": work.name,
        "DIBS_ATTEMPT": str(attempt),
        "DIBS_CPU": str(as_number(work.amount.cpu)),
        "DIBS_MEMORY": str(work.memory_limit or work.amount.memory),
    }


def _place_among_others(job: JobId, work: Work) -> dict[str, str]:
    if work.gang:
        peers = ",".join(rank.address for rank in work.gang)
        return {"DIBS_RANK": str(job.task), "DIBS_NODES": str(len(work.gang)), "DIBS_PEERS": peers}
    if job.task == NO_TASK or work.is_replica:
        return {}
    return {"DIBS_ARRAY_ID": str(job.number), "DIBS_TASK_ID": str(job.task)}


def _without_outer_job(environment: Mapping[str, str]) -> dict[str, str]:
    ours = environment.get(OUR_THREAD_COUNTS, "").split(",")
    inherited = {name for name in THREAD_COUNTS if f"{name}={environment.get(name)}" in ours}
    inherited |= {*_TOLD_AFRESH, *(name for name in environment if name.startswith("DIBS_LISTEN_"))}
    return {name: value for name, value in environment.items() if name not in inherited}
