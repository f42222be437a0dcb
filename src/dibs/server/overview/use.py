"""What one job is using just now."""

from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import JobState
from dibs.core.resources import BackendName
from dibs.documents.jobs.views import reason_view
from dibs.server.jobs import reading
from dibs.server.overview.idleness import idleness
from dibs.server.overview.views import UseView
from dibs.server.writer.loop import Writer

_NOT_MEASURED: UseView = {
    "at": None,
    "cpu": None,
    "cpu_time": None,
    "memory": None,
    "peak_memory": None,
    "gpu_active": None,
    "why_idle": None,
    "message": None,
}


def use_of(writer: Writer, job_id: JobId) -> UseView:
    job = writer.state.job(job_id)
    if job is None or job.live is None:
        has_tasks = reading.entry(writer, job_id).counts is not None
        return _NOT_MEASURED | {"message": "Each task is measured by itself." if has_tasks else "It is not running."}
    idle = idleness(writer.gauge, job)
    view: UseView = _NOT_MEASURED | {"why_idle": reason_view(idle.reason) if idle else None}
    if job.live.backend is not BackendName.LOCAL:
        return view | {"message": f"Dibs does not measure jobs while they run on {job.live.backend.title()}."}
    if job.state is JobState.UNKNOWN:
        return view | {"message": "It cannot be measured while its node is out of contact."}
    writer.gauge.look(at=job)
    if (latest := writer.gauge.reading_of(job)) is None or latest.cpu is None:
        return view | {"message": "It is being measured, which takes a few seconds."}
    measured, message = latest.measured, None
    if job.terms.request.gpu and measured.gpu_active is None:
        message = "Its GPUs are not measured: NVIDIA's driver does not answer."
    return view | {
        "at": latest.at,
        "cpu": round(latest.cpu, 3),
        "cpu_time": round(measured.cpu_time, 3),
        "memory": measured.memory,
        "peak_memory": measured.peak_memory,
        "gpu_active": measured.gpu_active,
        "message": message,
    }
