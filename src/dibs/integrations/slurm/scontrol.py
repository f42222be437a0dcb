"""The part of scontrol that scripts and tools use."""

import os
import signal
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from dibs.client import DibsError
from dibs.client.calls import Terms
from dibs.core.reasons import suggestion_among
from dibs.core.text.hostlists import hostlist, parse_hostlist
from dibs.integrations.slurm import ids
from dibs.integrations.slurm.options import Options, invalid, read
from dibs.integrations.slurm.queries.calls import Queries
from dibs.integrations.slurm.queries.choosing import Choice, read_jobs, targets
from dibs.integrations.slurm.queries.job_details import describe
from dibs.integrations.slurm.queries.rows import Row
from dibs.integrations.slurm.squeue import REMEMBERED_FOR, UNKNOWN_JOB
from dibs.integrations.slurm.units import parse_time_limit

OPTIONS = Options(
    """scontrol [OPTIONS] COMMAND

  show job [ID]
  show hostnames [LIST]
  show hostlist NAMES
  hold | release | suspend | resume | requeue IDS
  update JobId=ID [TimeLimit=[+|-]TIME] [JobName=NAME]""",
    {"-o --oneliner": "Show each job on one line", "-a --all": "", "-d --details": "", "-M --clusters=NAMES": ""},
)


class _Action(NamedTuple):
    applies: Callable[[Row], bool]
    act: Callable[[Queries, str], object]
    otherwise: str | None = None  # The error, if it applies to no part of a job.


_HOLD = _Action(lambda row: row.state == "PENDING", Queries.suspend)
_ACTIONS = {
    "hold": _HOLD,
    "uhold": _HOLD,
    "release": _Action(lambda row: row.reason == "JobHeldUser", Queries.resume),
    "suspend": _Action(lambda row: bool(row.nodes), Queries.suspend, "Job is pending execution"),
    "resume": _Action(lambda row: row.state == "SUSPENDED", Queries.resume, "Job is not suspended"),
    "requeue": _Action(
        lambda row: row.state != "PENDING",
        lambda queries, job: queries.retry(job, running=True),
        "Job is pending execution",
    ),
}


def main(arguments: list[str]) -> int:
    parsed = OPTIONS.parse(arguments)
    if not parsed.words:
        raise invalid("Give a command, such as `scontrol show job 12`. --help lists them.")
    command, *words = parsed.words
    if command.lower() == "show":
        return _show(words, in_one_line=parsed.has("oneliner"))
    if command.lower() == "update":
        return _update(words)
    if command.lower() not in _ACTIONS:
        hint = suggestion_among(command, ["show", "update", *_ACTIONS], "keywords")
        raise invalid(f"invalid keyword: {command}. {hint}")
    if not words:
        raise invalid(f"too few arguments for keyword: {command}. Name a job.")
    queries, jobs = Queries(), read_jobs([word.lower().removeprefix("jobid=").removeprefix("job=") for word in words])
    return max([_act(queries, Choice([job]), command.lower()) for job in jobs])


def _act(queries: Queries, choice: Choice, command: str) -> int:
    action = _ACTIONS[command]
    if command == "requeue":  # A job that requeues itself is stopped at once, and would take our death for a failure.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    rows = choice.rows(queries, 0 if command == "requeue" else None)
    chosen = list(filter(action.applies, rows))
    if not rows:
        return _missing(queries, choice)
    if not chosen and action.otherwise:
        return _fail(f"{action.otherwise} for job {rows[0].id}")
    for job in targets(chosen, choice.whole_jobs(rows) if chosen == rows else ()):
        action.act(queries, job)
    return 0


def _missing(queries: Queries, choice: Choice) -> int:
    if finished := choice.rows(queries, 0):
        return _fail(f"Job has already finished for job {finished[0].id}")
    return _fail(f"Invalid job id specified for job {choice.jobs[0].number}")


def _fail(message: str) -> int:
    """Slurm puts nothing before these."""
    print(message, file=sys.stderr)
    return 1


def _show(words: list[str], *, in_one_line: bool) -> int:
    kind, _, value = " ".join(words).replace("=", " ", 1).partition(" ")
    if kind.lower() in ("job", "jobs", "jobid"):
        rows = Choice(read_jobs([value] if value else [])).rows(Queries(), 0 if value else time.time() - REMEMBERED_FOR)
        if value and not rows:
            return _fail(UNKNOWN_JOB)
        print("\n".join(describe(row, in_one_line=in_one_line) for row in rows) or "No jobs in the system")
    elif kind.lower() in ("hostname", "hostnames"):
        print("\n".join(_hosts(value or os.environ.get("SLURM_JOB_NODELIST", ""))))
    elif kind.lower() in ("hostlist", "hostlistsorted"):
        names = _hosts(value)
        print(hostlist(sorted(names, key=lambda name: (len(name), name)) if kind.lower().endswith("sorted") else names))
    else:
        message = f"Dibs can show only job, hostnames and hostlist, not {kind!r}. For nodes, use sinfo."
        raise DibsError("unsupported", message)
    return 0


def _hosts(text: str) -> tuple[str, ...]:
    if not text:
        raise invalid("host list is empty")
    return read(parse_hostlist, ",".join(text.split()), "Invalid hostlist")


def _update(words: list[str]) -> int:
    if words[:1] and words[0].lower() in ("job", "jobid"):  # Slurm also takes `update job 12 ...`.
        words = ["=".join(words[:2]), *words[2:]]
    aliases = {"job": "jobid", "name": "jobname", "time": "timelimit"}
    given = {aliases.get(key.lower(), key.lower()): value for key, _, value in (each.partition("=") for each in words)}
    for step in ("+", "-"):
        if f"timelimit{step}" in given:
            given["timelimit"] = step + given.pop(f"timelimit{step}")
    if other := sorted(given.keys() - {"jobid", "jobname", "timelimit"}):
        message = f"Updating {other[0]} is not supported, only TimeLimit and JobName. `dibs update` changes more."
        raise DibsError("unsupported", message)
    if "jobid" not in given or len(given) < 2:
        raise invalid("Say which job and what to change, as in `scontrol update JobId=12 TimeLimit=+30`.")
    queries, choice = Queries(), Choice(read_jobs([given["jobid"]]))
    job = read(ids.dibs_id, given["jobid"])
    if not (rows := choice.rows(queries)):
        return _missing(queries, choice)
    changes: Terms = {"name": given["jobname"]} if "jobname" in given else {}
    if "timelimit" in given:
        changes["time_limit"] = _new_limit(given["timelimit"].strip(), rows)
    queries.update(job, **changes)
    return 0


def _new_limit(text: str, rows: list[Row]) -> str:
    if text == "-1" or not text.startswith(("+", "-")):
        seconds = read(parse_time_limit, text, "TimeLimit")
        return f"{seconds}s" if seconds else "none"
    step = read(parse_time_limit, text[1:], "TimeLimit") or 0
    limit, *others = {row.time_limit for row in rows}
    if limit is None or others:
        raise invalid(f"Job {rows[0].number} has no single time limit to change by {text}. Give the whole limit.")
    if (changed := limit + (step if text[0] == "+" else -step)) <= 0:
        raise invalid(f"TimeLimit={text} would leave job {rows[0].number} no time.")
    return f"{changed:.3f}s"
