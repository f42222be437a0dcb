"""scancel."""

import signal
from collections.abc import Iterator

from dibs.client import DibsError
from dibs.core.text.units import parse_signal
from dibs.integrations.slurm.options import Options, Parsed, invalid, read
from dibs.integrations.slurm.printing import complain
from dibs.integrations.slurm.queries import states
from dibs.integrations.slurm.queries.calls import Queries
from dibs.integrations.slurm.queries.choosing import Choice, listed, read_choice, targets
from dibs.integrations.slurm.queries.rows import Row

_FILTERS = ("user", "me", "state", "name", "partition", "nodelist")

OPTIONS = Options(
    "scancel [OPTIONS] [ID...]",
    {
        "-u --user=USER": "Only this user's jobs",
        "--me": "Only your own",
        "-t --state=STATE": "Only those that are PENDING, RUNNING or SUSPENDED",
        "-n --name --jobname=NAME": "Only those with this name",
        "-p --partition=POOL": "Only those in this pool",
        "-w --nodelist=NODES": "Only those on these nodes",
        "-s --signal=SIGNAL": "Send this to what srun started, and cancel nothing",
        "-b --batch": "Send it to the batch script instead",
        "-f --full": "Send it to every process",
        "-Q --quiet": "Say nothing of jobs that have ended",
        **dict.fromkeys(("-v --verbose", "-H --hurry", "--ctld", "-M --clusters --cluster=NAMES"), ""),
    },
    {
        "-i --interactive": "To see first what would be cancelled, give squeue the same options.",
        "-A --account=NAME": "Dibs has no accounts. Choose jobs with --user.",
        "-q --qos=NAME": "Dibs has no qualities of service.",
        "-R --reservation=NAME": "Dibs has no reservations.",
    },
)


def main(arguments: list[str]) -> int:
    parsed, queries = OPTIONS.parse(arguments), Queries()
    if not (parsed.words or any(map(parsed.has, _FILTERS))):
        raise invalid("No job identification provided")
    given = parsed.last("signal")
    which = signal.SIGKILL if given is None else read(parse_signal, given)
    wanted = states.read_states(listed(parsed, "state") or states.UNFINISHED)
    choice = read_choice(parsed, queries, parsed.words)
    if step := next((job for job in choice.jobs if job.step not in (None, "batch")), None):
        raise DibsError("unsupported", f"Dibs cannot pick out step {step.number}.{step.step}. Name the whole job.")
    if not (choice.jobs or choice.users or queries.me["is_admin"]):
        choice = choice._replace(users=[queries.me["user"]])

    rows = [row for row in choice.rows(queries) if row.state in wanted]
    is_aimed = parsed.has("batch") or parsed.has("full") or any(job.step for job in choice.jobs)
    if given is None or (which is signal.SIGKILL and not is_aimed):  # As in Slurm, a plain KILL cancels too.
        answers = queries.cancel_each(targets(rows, () if parsed.has("state") else choice.whole_jobs(rows)))
        failures = [(each["id"], each["error"]["message"]) for each in answers if each["error"]]
    else:
        failures = [*_out_of_reach(choice, rows, parsed), *_signal(queries, choice, rows, which, parsed)]
    for job, message in failures:
        complain("scancel", f"Kill job error on job id {job}: {message}")
    return 1 if failures else 0


def _out_of_reach(choice: Choice, rows: list[Row], parsed: Parsed) -> Iterator[tuple[object, str]]:
    """A job that has gone needs no cancelling, but it does miss a signal."""
    found, running = {row.number for row in rows}, {row.number for row in rows if row.nodes}
    for number in sorted({job.number for job in choice.jobs} - running):
        if number in found:
            yield number, "Job is pending execution"
        elif not any(map(parsed.has, ("quiet", *_FILTERS))):
            yield number, "Invalid job id specified"


def _signal(
    queries: Queries, choice: Choice, rows: list[Row], which: signal.Signals, parsed: Parsed
) -> Iterator[tuple[object, str]]:
    for row in (row for row in rows if row.nodes):
        try:
            if parsed.has("full"):
                queries.signal(row.id, which.name, all_processes=True)
            elif parsed.has("batch") or any(job.step and job.number == row.number for job in choice.jobs):
                queries.signal(row.ranks[0]["id"], which.name)  # Of a gang, only the first rank runs the script.
            else:
                queries.signal(row.id, which.name, having="SLURM_STEP_ID")
        except DibsError as error:
            yield row.id, error.message
