"""Commands that change a job. Each also takes an array, or one task of it."""

from typing import Any

import click

from dibs.cli.options import terms_options
from dibs.cli.output import Json, json_option, notice, print_json, state_line
from dibs.cli.session import connect

_job_id = click.argument("job_id", metavar="ID")


def _report(job: Json, as_json: bool) -> None:
    if as_json:
        print_json(job)
    else:
        notice(state_line(job))


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@json_option
def cancel(ids: tuple[str, ...], as_json: bool) -> None:
    """Cancel jobs, ending all their processes."""
    client = connect()
    jobs = client.jobs(ids)  # So that one mistyped id cancels nothing.
    # Waiting jobs first, or each would start as the one before it made room.
    cancelled = {job["id"]: client.cancel(job["id"]) for job in sorted(jobs, key=lambda job: job["state"] != "pending")}
    if as_json:
        print_json([cancelled[job["id"]] for job in jobs])
    else:
        too_late = " It had finished, so there was nothing to cancel."
        notice("\n".join(state_line(cancelled[job["id"]]) + (too_late if job["finished"] else "") for job in jobs))


@click.command()
@_job_id
@json_option
def suspend(job_id: str, as_json: bool) -> None:
    """Freeze a running job, or hold back a waiting one.

    A frozen job gives up its CPU, and keeps its memory and GPUs.
    """
    _report(connect().suspend(job_id), as_json)


@click.command()
@_job_id
@json_option
def resume(job_id: str, as_json: bool) -> None:
    """Let a suspended job go on, as soon as there is room."""
    job = connect().resume(job_id)
    if job["state"] == "suspended" and not as_json:
        notice("It is back in the queue, and goes on as soon as there is room.")
    _report(job, as_json)


@click.command()
@_job_id
@click.option("--failed", is_flag=True, help="Only the tasks that failed.")
@click.option("--running", is_flag=True, help="Also stop what is running, and queue it to start over.")
@json_option
def retry(job_id: str, as_json: bool, **which: bool) -> None:
    """Run a finished job again."""
    _report(connect().retry(job_id, **which), as_json)


@click.command()
@_job_id
@click.argument("name", metavar="SIGNAL")
@click.option("--all-processes", is_flag=True, help="To every process of the job, and not only its command.")
@json_option
def signal(job_id: str, name: str, all_processes: bool, as_json: bool) -> None:
    """Send a signal, such as USR1, to a running job."""
    job = connect().signal(job_id, name, all_processes=all_processes)
    if as_json:
        print_json(job)
    else:
        notice(f"Sent signal {name.upper()} to job {job['id']} ({job['name']}).")


@click.command()
@_job_id
@terms_options
@click.option("--delay", metavar="TIME", help="Keep it out of the queue for this long from now; 0s lets it in.")
@json_option
def update(job_id: str, as_json: bool, **changes: Any) -> None:
    """Change what a job asks for. It keeps its age in the queue.

    Resources cannot change while it has processes. `--after none` drops its dependencies.
    """
    job = connect().update(job_id, **changes)
    started = job["array"] and job["array"]["states"].get("running")
    if started and any(changes[name] for name in ("cpu", "memory", "gpu", "gpu_model")):
        notice("Tasks that have started keep their resources. `dibs ls --tasks` shows what each has.")
    if job["finished"] and not as_json:  # Its reason is about the old terms, and would read as a refusal.
        notice(f"Changed job {job['id']} ({job['name']}), which has finished. `dibs retry {job['id']}` runs it again.")
    else:
        _report(job, as_json)
