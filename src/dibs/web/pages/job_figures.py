"""A job's terms as they would be typed into a form."""

from dibs.core.units import format_bytes, format_duration
from dibs.web.api import Json


def typed_terms(job: Json) -> dict[str, str]:
    resources = job["resources"]
    return {
        "name": job["name"],
        "cpu": str(resources["cpu"]),
        "memory": format_bytes(resources["memory"]),
        "gpu": str(resources["gpu"]),
        "gpu_model": job["gpu_model"] or "",
        "time_limit": "none" if job["time_limit"] is None else format_duration(job["time_limit"]),
        "priority": job["priority"],
        "preempt": job["preempt"],
        "retries": str(job["retries"]),
    }
