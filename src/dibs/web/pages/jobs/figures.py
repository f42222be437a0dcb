"""A job's terms as they would be typed into a form."""

from dibs.web.api import Json
from dibs.web.wording import as_typed


def typed_terms(job: Json) -> dict[str, str]:
    terms = job["resources"] | {name: job[name] for name in ("name", "time_limit", "priority", "preempt", "retries")}
    return {name: as_typed(value, name) for name, value in terms.items()} | {"gpu_model": job["gpu_model"] or ""}
