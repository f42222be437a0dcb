"""Commands that only look: `ls`, `show`, `why` and `events`."""

import json
import shlex
import sys
import time
from collections.abc import Sequence

import click

from dibs.cli.output import (
    Json,
    app_text,
    json_option,
    moment,
    notice,
    print_fields,
    print_json,
    print_json_list,
    print_table,
    resources_text,
    say,
    some_of,
    state_line,
    tasks_text,
)
from dibs.cli.session import connect
from dibs.client import Client
from dibs.client.unpublished import job_texts, look_up
from dibs.core.reasons import listing
from dibs.core.text.units import format_bytes, format_count, format_duration

ROWS_ON_A_TERMINAL = 100
_IN_THE_TABLE = (
    "name",
    "user",
    "state",
    "resources",
    "started",
    "attempt_started",
    "finished",
    "array",
    "service",
    "nodes",
    "reason",
)


@click.command()
@click.option("-a", "--all", "finished_too", is_flag=True, help="Finished jobs too.")
@click.option("--tasks", is_flag=True, help="A line for each task of an array.")
@click.option("-u", "--user", metavar="USER", help="Only this user's jobs.")
@click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help="Only the latest N. Default: 100 on a terminal, or all."
)
@json_option
def ls(finished_too: bool, tasks: bool, user: str | None, limit: int | None, as_json: bool) -> None:
    """List the jobs that have not finished."""
    screenful = ROWS_ON_A_TERMINAL if limit is None and sys.stdout.isatty() and not as_json else None
    limit, fields = screenful + 1 if screenful else limit, None if as_json else _IN_THE_TABLE
    client = connect()
    jobs = job_texts(client, limit, all=finished_too, tasks=tasks, user=user, field=fields)
    if as_json:
        print_json_list(jobs)
        return
    if jobs:
        heads = ["ID", "NAME", "USER", "STATE", "CPU", "MEMORY", "GPU", "TIME", "NOTE"]
        print_table(heads, map(_row, json.loads(f"[{','.join(jobs[-(screenful or 0) :])}]")))
        if screenful and len(jobs) > screenful:
            notice(f"These are the latest {screenful}. Raise --limit for more.")
    elif user:
        notice(f"{user} has no jobs{'' if finished_too else ' that are running or waiting'}.")
    elif finished_too:
        notice("There are no jobs yet. Try: dibs run -- echo hello")
    else:
        notice("Nothing is running or waiting. `dibs ls --all` lists finished jobs too.")
    _tell_of_empty_services(client, user)


def _tell_of_empty_services(client: Client, user: str | None) -> None:
    """A service is in the table only by way of its replicas."""
    services = (each for each in look_up(client, "/services", brief=True) if user in (None, each["owner"]))
    if empty := [each["name"] for each in services if not each["tally"]["replicas"]]:
        notice(f"Services with no replica now: {some_of(empty)}. See `dibs service list`.")


def _row(job: Json) -> list[object]:
    resources = job["resources"]
    amounts = [resources["cpu"], format_bytes(resources["memory"]), resources["gpu"] or None]
    return [job["id"], job["name"], job["user"], job["state"], *amounts, _time_since_start(job), _note(job)]


def _time_since_start(job: Json) -> str | None:
    if job["started"] is None or job["state"] == "pending":
        return None
    started = job["started"] if job["array"] else job["attempt_started"] or job["started"]
    return format_duration(max(0, (job["finished"] or time.time()) - started))


def _note(job: Json) -> str:
    if job["array"] and job["service"]:
        return f"Service: {_first_sentence(job['reason']['message'])}"
    if job["array"] and (job["nodes"] == 1 or len(job["array"]["states"]) > 1 or job["state"] == "running"):
        return f"{format_count(job['array']['tasks'], 'task')}: {tasks_text(job['array'])}"
    reason = job["reason"]
    if reason is None or reason["code"] in ("running", "succeeded", "cancelled"):
        return ""
    return _first_sentence(reason["message"])


def _first_sentence(message: str) -> str:
    return message.partition(". ")[0].removesuffix(".")


@click.command()
@click.argument("job_id", metavar="ID")
@json_option
def show(job_id: str, as_json: bool) -> None:
    """Show what a job asked for, where it stands and what it used."""
    job = connect().job(job_id)
    if as_json:
        print_json(job)
        return
    array, peak = job["array"], job["peak_memory"]
    fields = {
        "Job": f"{job['id']} ({job['name']})",
        "Service": job["service"],
        "User": job["user"],
        "State": job["state"],
        "Tasks": array and tasks_text(array) + (f"; at most {array['limit']} at once" if array["limit"] else ""),
        "Reason": job["reason"] and job["reason"]["message"],
        "Exit code": job["exit_code"],
        "App": app_text(job),
        "Profile": job["profile"],
        "Image": job["image"],
        "Command": job["command"] and shlex.join(job["command"]),
        "Directory": job["directory"],
        "Resources": resources_text(job),
        "Limits": _limits_text(job),
        "Pools": listing(job["pools"] or ()),
        "Time limit": job["time_limit"] and format_duration(job["time_limit"]),
        "Priority": job["priority"],
        "Preempt": job["preempt"],
        "Retries": job["retries"] or None,
        "After": listing(job["after"]),
        "Webhook": job["webhook"],
        "Slots": job["slots"] or None,
        "Node": job["node"],
        "Controller": job["controller"] if job["controller"] != job["node"] else None,
        "GPUs": listing(job["gpus"]),
        "Attempts": job["attempts"] or None,
        "Preemptions": job["preemptions"] or None,
        "Submitted": moment(job["submitted"]),
        "Started": moment(job["started"]),
        "Finished": moment(job["finished"]),
        "CPU time": None if job["cpu_time"] is None else format_duration(job["cpu_time"]),
        "Peak memory": None if peak is None else format_bytes(peak),
    }
    print_fields(fields)


def _limits_text(job: Json) -> str | None:
    limits = job["limits"]
    if limits.items() <= job["resources"].items():
        return None
    return f"{limits['cpu']} CPU, {format_bytes(limits['memory'])}"


@click.command()
@click.argument("job_id", metavar="ID")
@json_option
def why(job_id: str, as_json: bool) -> None:
    """Say why a job waits, until when, and what would start it now."""
    answer = connect().why(job_id)
    if as_json:
        print_json(answer)
        return
    say(state_line(answer))
    print_outlook(answer)
    if answer["suggestion"]:
        say(f"  dibs update {answer['id']} {answer['suggestion']['flags']}")


def print_outlook(answer: Json) -> None:
    ahead, start, suggestion = answer["ahead"], answer["expected_start"], answer["suggestion"]
    if ahead["count"]:
        first = [f"{job['id']} ({job['name']}, {job['user']}, {job['priority']})" for job in ahead["first"]]
        say(f"Ahead of it: {listing(first, total=ahead['count'])}.")
    elif start and answer["reason"]["details"].get("node"):
        say("No waiting job is ahead of it.")
    if start:
        say(start["message"] + (f" That is by {moment(start['at'])}." if start["at"] else ""))
    if suggestion:
        say(suggestion["message"])


@click.command()
@click.argument("job_id", metavar="ID")
@json_option
def events(job_id: str, as_json: bool) -> None:
    """Show a job's timeline."""
    print_events(connect().events(job_id), as_json)


def print_events(timeline: Sequence[Json], as_json: bool) -> None:
    if as_json:
        print_json(timeline)
        return
    rows = ([moment(event["at"]), event["job"], event["kind"], event["reason"]["message"]] for event in timeline)
    print_table(["WHEN", "JOB", "EVENT", "WHY"], rows)
