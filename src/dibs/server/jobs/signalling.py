"""Sending a signal to running jobs. Unlike an order it is not stored, so it arrives at most once."""

from dibs.backends.contract import Signal
from dibs.core.admission.features import name_of
from dibs.core.jobs.ids import NO_TASK, AttemptId, JobId
from dibs.core.reasons import Refusal
from dibs.core.resources import BackendName
from dibs.documents.jobs.spec import SignalRequest
from dibs.server.auth.access import Caller
from dibs.server.control.contract import Controller
from dibs.server.jobs import reading
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer


async def send_signal(writer: Writer, caller: Caller, job_id: JobId, request: SignalRequest) -> None:
    subject = reading.entry(writer, job_id).job
    caller.must_own(subject, "signal it")
    if subject.replica is not None:
        raise Refusal("wrong_state", f"Job {job_id} is part of a service, whose replicas take no signals.")

    def find_targets(batch: Batch) -> list[tuple[Controller, AttemptId]]:
        submission, targets = batch.state.submissions.get(job_id.number), []
        for job in submission.jobs.values() if submission else ():
            if (attempt := job.live) is None or job_id.task not in (NO_TASK, job.id.task):
                continue
            if attempt.backend is not BackendName.LOCAL:
                message = f"Dibs cannot signal a job on {name_of(attempt.backend)}. It can cancel or retry it."
                raise Refusal("unsupported", message, backend=attempt.backend)
            targets.append((writer.fleet.named(attempt.controller), AttemptId(job.id, attempt.number)))
        if not targets:
            raise Refusal("wrong_state", f"Job {job_id} is not running, so there is nothing to signal.")
        batch.audit(caller, "job.signal", job_id, user=subject.user, signal=request.signal.name)
        return targets

    for controller, attempt in await writer.change(find_targets):
        controller.signal(attempt, Signal(request.signal.value, request.all_processes, request.having))
