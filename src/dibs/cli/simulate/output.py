"""What `dibs simulate` prints."""

from collections.abc import Sequence
from typing import Any

from dibs.cli.output import Json, as_text, notice, print_fields, print_table, say
from dibs.core.text.units import format_count, format_duration
from dibs.simulator.replays import Replay
from dibs.simulator.results import job_views, results_of, service_views, short_summary
from dibs.simulator.wording import change_between, direction_of, figures_of, outline_of, shown_as
from dibs.simulator.workload import Workload

JOBS_SHOWN, USERS_SHOWN, CAUSES_SHOWN = 40, 10, 10


def json_of(workload: Workload, replays: Sequence[Replay]) -> dict[str, Any]:
    own, *others = replays
    skipped = [
        {"cause": cause, "rows": rows, "first_line": workload.first_lines.get(cause)}
        for cause, rows in workload.skipped.most_common()
    ]
    against = next(
        ({"policy": each.policy, "summary": short_summary(each.simulation), **each.findings} for each in others), None
    )
    results = results_of(own.simulation, every_rank=workload.is_scenario)
    return {**results, **own.findings, "skipped": skipped, "assumed": workload.assumed, "against": against}


def print_replays(workload: Workload, replays: Sequence[Replay]) -> None:
    own, is_short = replays[0], replays[0].findings["overall"]["jobs"] <= JOBS_SHOWN
    if not workload.is_scenario:
        say(f"Replayed {workload.name}: {outline_of(workload, own)}.\n")
    if len(replays) == 1:
        _print_services(service_views(own.simulation))
        if is_short or workload.is_scenario:
            _print_jobs(workload, own)
    if own.users and (len(replays) > 1 or not is_short):
        _print_users(replays)
    figures = list(figures_of(replays))
    if len(replays) == 1:
        print_fields({figure.name: figure.values[0] for figure in figures})
    else:
        heads = ["", *(each.policy for each in replays), "CHANGE"]
        print_table(heads, ([figure.name, *figure.values, figure.change] for figure in figures))
        say(as_text(direction_of(replays)))
    if len(replays) > 1 or not is_short:  # Otherwise each job has its own note.
        for replay in replays:
            _print_refusals(replay, f"Refused ({replay.policy})" if len(replays) > 1 else "Refused")
    lines = {cause: f", first on line {line}" for cause, line in workload.first_lines.items()}
    skipped = [(format_count(count, workload.skipped_noun), cause) for cause, count in workload.skipped.most_common()]
    _print_list("Skipped", [f"{count}{lines.get(cause, '')}: {cause}" for count, cause in skipped])
    _print_list("Assumed", workload.assumed)


def _print_list(title: str, items: Sequence[str]) -> None:
    if items:
        say("\n  ".join([f"\n{as_text(title)}:", *map(as_text, items)]))


def _print_refusals(replay: Replay, title: str) -> None:
    refusals = replay.findings["refusals"]
    items = [
        f"{format_count(each['jobs'], 'job')}: {each['cause']}. The first was {each['first_job']}: {each['message']}"
        for each in refusals[:CAUSES_SHOWN]
    ]
    more = len(refusals) - CAUSES_SHOWN
    _print_list(title, [*items, f"... and {format_count(more, 'more cause')}, in --json."] if more > 0 else items)


def _print_users(replays: Sequence[Replay]) -> None:
    own, other = replays[0].users, replays[-1].users
    heads = ["USER", "JOBS", "CPU SHARE"]
    if len(replays) > 1:
        heads += [*(f"MEAN WAIT ({each.policy})" for each in replays), "CHANGE"]
    else:
        heads += ["MEAN WAIT", "P99 WAIT", "LONGEST WAIT", "SLOWDOWN"]
    rows = []
    for name, user in list(own.items())[:USERS_SHOWN]:
        row = [name, f"{user['jobs']:,}", shown_as(user["cpu_share"], "share"), shown_as(user["mean_wait"], "time")]
        if len(replays) > 1:
            wait = other.get(name, {}).get("mean_wait")
            row += [shown_as(wait, "time"), change_between(user["mean_wait"], wait)]
        else:
            row += [shown_as(user[key], "time") for key in ("p99_wait", "max_wait")]
            row.append(shown_as(user["mean_bounded_slowdown"], "{:,.2f}"))
        rows.append(row)
    print_table(heads, rows)
    if len(own) > USERS_SHOWN:
        say(f"... and {format_count(len(own) - USERS_SHOWN, 'lighter user')}, in --json and --report.")
    say("")


def _print_services(services: Sequence[Json]) -> None:
    if not services:
        return
    heads = ["SERVICE", "USER", "STATE", "TASKS DONE", "INTERRUPTED", "WAITING", "LONGEST WAIT", "NOTE"]
    print_table(heads, map(_service_row, services))
    for service in services:
        for change in service["refused_changes"]:
            when = format_duration(change["at"])
            notice(f"Scaling {service['name']} at {when} was refused. {change['reason']['message']}")
    say("")


def _service_row(service: Json) -> list[object]:
    tasks = service["tasks"]
    counts = tasks["done"], tasks["interrupted"], tasks["waiting"], format_duration(tasks["max_wait"])
    return [service["name"], service["owner"], service["state"], *counts, service["reason"]["message"]]


def _print_jobs(workload: Workload, replay: Replay) -> None:
    """A trace's times count from its first job."""
    lives = [life for life in replay.simulation.lives.values() if workload.is_scenario or not life.job.follows]
    if not lives:
        return
    origin = 0 if workload.is_scenario else lives[0].job.submitted
    heads = ["ID", "NAME", "USER", "STATE", "SUBMITTED", "STARTED", "FINISHED", "RAN FOR", "PREEMPTED", "NOTE"]
    print_table(heads, (_job_row(job, origin) for job in job_views(replay.simulation, lives[:JOBS_SHOWN])))
    if len(lives) > JOBS_SHOWN:
        notice(f"... and {len(lives) - JOBS_SHOWN} more, which --json lists.")
    say("")


def _job_row(job: Json, origin: float) -> list[object]:
    moments = (job[key] for key in ("submitted", "started", "finished"))
    times = [None if moment is None else format_duration(moment - origin) for moment in moments]
    note = job["reason"]["message"] if job["state"] in ("refused", "failed", "cancelled") else ""
    ran_for = format_duration(job["ran_for"])
    return [job["id"], job["name"], job["user"], job["state"], *times, ran_for, job["preemptions"], note]
