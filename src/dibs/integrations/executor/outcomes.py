"""What a finished job means to whoever made the call: a result, or an exception."""

import linecache
import re
from contextlib import suppress
from typing import Any

from dibs.client import Client, DibsError, Job, JobFailed
from dibs.client.errors import failure_of
from dibs.integrations.executor.exchange import Call

LINES_OF_OUTPUT = 20
_FRAME_WITHOUT_SOURCE = re.compile(r'^  File "(.+)", line (\d+), in .+\n(?!    )', re.MULTILINE)


class RemoteTraceback(Exception):
    """The cause of an exception that was raised in a job. Its text is the traceback there."""


def result_of(job: Job, call: Call, client: Client) -> Any:
    """Or raises what the call raised, or else how its job ended."""
    if job.state == "succeeded":
        return _returned(job, call)
    exited = job.reason is not None and job.reason.code == "exit_code"
    if not (exited and call.is_answered and (text := _traceback(call))):
        raise _with_last_output(failure_of(job), client)
    try:
        error = call.value()
    except Exception:
        message = f"Job {job.id} ({job.name}) raised an exception that does not survive pickling. Its cause shows it."
        error = _failure(job, "unpicklable", message)
    raise error from RemoteTraceback(f"In job {job.id}:\n{_FRAME_WITHOUT_SOURCE.sub(_with_source, text).rstrip()}")


def _returned(job: Job, call: Call) -> Any:
    if not call.is_answered:
        raise _failure(job, "no_result", f"Job {job.id} ({job.name}) exited before its function had returned.")
    try:
        return call.value()
    except Exception as error:
        error.add_note(f"Job {job.id} ({job.name}) succeeded, but its result could not be unpickled here.")
        raise


def _traceback(call: Call) -> str | None:
    with suppress(EOFError):  # A full disk leaves the file empty.
        return call.traceback()
    return None


def _failure(job: Job, code: str, message: str) -> JobFailed:
    error = JobFailed(code, message)
    error.job = job
    return error


def _with_last_output(error: JobFailed, client: Client) -> JobFailed:
    with suppress(DibsError):
        if error.job.started and (output := client.output(error.job, tail=LINES_OF_OUTPUT).rstrip()):
            error.add_note(f"Its last output:\n{output}")
    return error


def _with_source(frame: re.Match[str]) -> str:
    """Only this process has the text of a notebook's cells."""
    line = linecache.getline(frame[1], int(frame[2])).strip()
    return f"{frame[0]}    {line}\n" if line else frame[0]
