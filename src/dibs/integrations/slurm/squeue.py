"""squeue."""

import sys
import time
from collections.abc import Iterator

from dibs.client import DibsError
from dibs.integrations.slurm.options import Options, invalid
from dibs.integrations.slurm.queries import states
from dibs.integrations.slurm.queries.calls import Queries
from dibs.integrations.slurm.queries.choosing import Choice, listed, read_choice
from dibs.integrations.slurm.queries.queue_fields import FIELDS
from dibs.integrations.slurm.queries.rows import Row

REMEMBERED_FOR = 300  # Seconds after its end that Slurm's queue still knows a job. Scripts wait for that to pass.
MOST_ESTIMATES = 100  # The server plays the queue forward for each.
UNKNOWN_JOB = "slurm_load_jobs error: Invalid job id specified"

_PLAIN = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
_LONG = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
_STARTS = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"

OPTIONS = Options(
    "squeue [OPTIONS]",
    {
        "-j --jobs --job=IDS": "Only these jobs, arrays or tasks",
        "-u --user --users=USERS": "Only these users' jobs",
        "--me": "Only your own",
        "-t --states --state=STATES": "Such as PD,R; or all, with those that ended in the last five minutes",
        "-n --name=NAMES": "Only jobs with these names",
        "-p --partition --partitions=POOLS": "Only jobs in these pools",
        "-w --nodelist --nodes=NODES": "Only jobs on these nodes",
        "-r --array": "A line for each waiting task of an array",
        "-o --format=FORMAT": "Columns by letter, as in '%.18i %T'",
        "-O --Format=FIELDS": "Columns by name, as in JobID,State:12",
        "-S --sort=KEYS": "By letters, as in P,-t",
        "-l --long": "Also the time limit, and the state in full",
        "--start": "When waiting jobs should start",
        "-h --noheader": "No headings",
        **dict.fromkeys(("-a --all", "--hide", "--local", "--noconvert", "-M --clusters --cluster=NAMES"), ""),
    },
    {
        "-s --steps[=IDS]": "Dibs keeps no record of steps.",
        "-i --iterate=SECONDS": "Use `watch squeue` or `dibs top`.",
        "-A --account=NAMES": "Dibs has no accounts. Choose jobs with --user.",
        "-q --qos=NAMES": "Dibs has priorities instead, which -o %q shows.",
        "-R --reservation=NAME": "Dibs has no reservations.",
        "-L --licenses=NAMES": "Dibs has no licences.",
        "--json --yaml": "Use `dibs ls --json`.",
    },
)


def main(arguments: list[str]) -> int:
    parsed, queries = OPTIONS.parse(arguments), Queries()
    if parsed.words:
        raise invalid(f"Unrecognized option: {parsed.words[0]}. Name jobs with -j, as in -j 12,13.")
    starts, long = parsed.has("start"), parsed.has("long")
    wanted = states.read_states(listed(parsed, "states") or (["PENDING"] if starts else states.UNFINISHED))
    default = _STARTS if starts else _LONG if long else _PLAIN
    layout = FIELDS.layout(parsed, "SQUEUE_FORMAT", default, overruled=starts or long)
    choice = read_choice(parsed, queries, parsed.every("jobs")).as_sbatch_reads_it(queries)

    found = choice.rows(queries, time.time() - REMEMBERED_FOR if wanted & states.FINISHED.keys() else None)
    if not found and _is_forgotten(queries, choice):
        print(UNKNOWN_JOB, file=sys.stderr)
        return 1
    rows = [row for row in found if row.state in wanted]
    if starts or (choice.jobs and any(column.field is FIELDS["S"] for column in layout.columns)):
        estimate_starts(queries, rows)
    rows = FIELDS.in_order(rows, parsed.last("sort") or ("S" if starts else "P,t,-Q"))
    layout.print(_unfolded(rows) if parsed.has("array") else rows, heads=not parsed.has("noheader"), dated=long)
    return 0


def _is_forgotten(queries: Queries, choice: Choice) -> bool:
    """Slurm says so only when it was asked about just one job."""
    if len(choice.jobs) != 1:
        return False
    try:
        finished = queries.job(choice.jobs[0].number)["finished"]
    except DibsError as error:
        if error.code != "unknown_job":
            raise
        return True
    return finished is not None and finished < time.time() - REMEMBERED_FOR


def estimate_starts(queries: Queries, rows: list[Row]) -> None:
    for row in [row for row in rows if row.state == "PENDING" and row.reason != "JobHeldUser"][:MOST_ESTIMATES]:
        row.expected_start = (queries.why(row.job["id"])["expected_start"] or {}).get("at")


def _unfolded(rows: list[Row]) -> Iterator[Row]:
    for row in rows:
        yield from (row.only([task], folded=False) for task in row.tasks) if row.tasks else [row]
