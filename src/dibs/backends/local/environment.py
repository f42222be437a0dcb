"""The environment that a job runs in: its owner's, and what Dibs has to tell it."""

from collections.abc import Mapping

from dibs.backends.contract import Work
from dibs.core.jobs import NO_TASK, JobId
from dibs.core.units import WHOLE, as_number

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


def job_environment(job: JobId, attempt: int, work: Work) -> dict[str, str]:
    users = _without_outer_job(work.program.environment)
    threads = str(max(1, -(-work.amount.cpu // WHOLE)))
    thread_counts = {name: threads for name in THREAD_COUNTS if name not in users}
    in_array = job.task != NO_TASK and not work.is_replica
    task = {"DIBS_ARRAY_ID": str(job.number), "DIBS_TASK_ID": str(job.task)} if in_array else {}
    return {
        "PATH": DEFAULT_PATH,
        **users,
        **({"PWD": work.program.directory} if "PWD" in users else {}),
        **thread_counts,
        **task,
        OUR_THREAD_COUNTS: ",".join(f"{name}={count}" for name, count in thread_counts.items()),
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, work.amount.device_indexes)),
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        "DIBS_JOB_ID": str(job),
        "DIBS_JOB_NAME": work.name,
        "DIBS_ATTEMPT": str(attempt),
        "DIBS_CPU": str(as_number(work.amount.cpu)),
        "DIBS_MEMORY": str(work.memory_limit or work.amount.memory),
    }


def _without_outer_job(environment: Mapping[str, str]) -> dict[str, str]:
    ours = environment.get(OUR_THREAD_COUNTS, "").split(",")
    inherited = {name for name in THREAD_COUNTS if f"{name}={environment.get(name)}" in ours}
    inherited |= {"DIBS_ARRAY_ID", "DIBS_TASK_ID", *(name for name in environment if name.startswith("DIBS_LISTEN_"))}
    return {name: value for name, value in environment.items() if name not in inherited}
