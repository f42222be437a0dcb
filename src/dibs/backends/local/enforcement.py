"""Says how each limit is kept on this machine, and what a job could get away with."""

from dibs.backends.local.launcher.attempt import PATROL
from dibs.backends.local.launcher.messages import Ready

GPUS_NOT_FENCED = "GPUs are assigned, not fenced: a job can change CUDA_VISIBLE_DEVICES, or use more than its fraction."


def describe(launcher: Ready, *, has_gpus: bool) -> tuple[dict[str, str], list[str]]:
    cgroup, controllers = f"cgroup v{launcher['cgroup_version']}", launcher["controllers"]
    enforcement = {
        "cpu": cgroup if "cpu" in controllers else "not enforced",
        "memory": cgroup if "memory" in controllers else "polling",
        "gpu": "CUDA_VISIBLE_DEVICES",
        "processes": cgroup if "freezer" in controllers else "process tree",
    }
    gaps = []
    if "cpu" not in controllers:
        gaps.append("CPU limits are not enforced, for want of a cgroup: a job can use more CPU than it asked for.")
    if "memory" not in controllers:
        gaps.append(
            f"Memory is only checked every {PATROL:g}s, and only while the server runs, for want of a cgroup: "
            "a job can go over its limit in between."
        )
    if "freezer" not in controllers:
        gaps.append("Suspension uses SIGSTOP, for want of a cgroup: a SIGCONT from outside wakes the job.")
    if has_gpus:
        gaps.append(GPUS_NOT_FENCED)
    return enforcement, gaps
