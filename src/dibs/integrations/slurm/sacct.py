"""sacct."""

import math
import os
import re
import time
from collections.abc import Iterator, Sequence
from functools import partial

from dibs.core.reasons import escaped, suggestion_among
from dibs.integrations.slurm.options import Options, Parsed, invalid, read
from dibs.integrations.slurm.printing import as_cell
from dibs.integrations.slurm.queries import states
from dibs.integrations.slurm.queries.accounting_fields import FIELDS, Field, Line, start_of
from dibs.integrations.slurm.queries.calls import Queries
from dibs.integrations.slurm.queries.choosing import Choice, listed, read_choice
from dibs.integrations.slurm.queries.rows import Row
from dibs.integrations.slurm.units import PREFIXES, parse_moment

_PLAIN = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
_PRESETS = {
    "brief": "JobID,State,ExitCode",
    "long": "JobID,JobIDRaw,JobName,Partition,MaxRSS,TotalCPU,AllocCPUS,Elapsed,State,ExitCode,ReqMem,AllocTRES",
}
_USERS_OWN_TEXT = ("JobName", "User", "WorkDir")

OPTIONS = Options(
    "sacct [OPTIONS]",
    {
        "-j --jobs=IDS": "Only these jobs, arrays or tasks, of any day",
        "-u --user --uid=USERS": "These users' jobs, in place of your own",
        "-a --allusers": "Everyone's",
        "-S --starttime=TIME": "From then on, in place of midnight",
        "-E --endtime=TIME": "Up to then",
        "-s --state=STATES": "Only jobs that were in these states in that time; with no -S or -j, now",
        "--name=NAMES": "Only jobs with these names",
        "-r --partition=POOLS": "Only jobs in these pools",
        "-N --nodelist=NODES": "Only jobs on these nodes",
        "-X --allocations": "Leave out each job's line for its step",
        "-o --format --fields=FIELDS": "Columns, as in JobID,State%20",
        "-b --brief": "Only the id, the state and the exit status",
        "-l --long": "More columns",
        "-e --helpformat": "List the fields",
        "-P --parsable2": "With | between the columns",
        "-p --parsable": "With | after each column",
        "--delimiter=TEXT": "In place of that |",
        "--units=UNIT": "K, M, G, T or P for every size",
        "--noconvert": "Sizes as Slurm stores them",
        "-D --duplicates": "No effect: a job's earlier attempts are in `dibs events`",
        "-n --noheader": "No headings",
        **dict.fromkeys(("-c --completion", "-L --allclusters", "--local", "-M --clusters --cluster=NAMES"), ""),
    },
    {
        "-A --accounts --account=NAMES": "Dibs has no accounts. Choose jobs with --user.",
        "-g --gid --group=GROUPS": "Choose jobs with --user, or see `dibs usage --by group`.",
        "-q --qos=NAMES": "Dibs has priorities instead, which -o QOS shows.",
        "-T --truncate": "`dibs usage --since` counts what was used in a period.",
        "--json --yaml": "Use `dibs ls --all --json`.",
    },
)


def main(arguments: list[str]) -> int:
    parsed, queries = OPTIONS.parse(arguments), Queries()
    if parsed.words:
        raise invalid(f"Unknown arguments: {parsed.words[0]}. Name jobs with -j, as in -j 12,13.")
    if parsed.has("helpformat"):
        print("\n".join(sorted(field.name for field in FIELDS)))
        return 0
    fields, unit = _fields(parsed), _unit(parsed)
    choice = read_choice(parsed, queries, parsed.every("jobs")).as_sbatch_reads_it(queries)
    wanted = states.read_states(listed(parsed, "state"))
    since, until = _period(parsed)
    if parsed.has("allusers"):
        choice = choice._replace(users=())
    elif not (choice.users or choice.jobs or queries.me["is_admin"]):
        choice = choice._replace(users=[queries.me["user"]])

    rows = [row for row in choice.rows(queries, since, until) if _was_in(row, wanted, since, until or math.inf)]
    lines = [Line(row, is_step, unit) for row in rows for is_step in _steps(row, choice, parsed)]
    print("".join(f"{text}\n" for text in _table(fields, lines, parsed)), end="")
    return 0


def _fields(parsed: Parsed) -> list[Field]:
    given = [_PRESETS.get(name, value) for name, value in parsed.options if name in ("format", *_PRESETS)]
    items = re.findall(r"[^,\s]+", ",".join(given) or os.environ.get("SACCT_FORMAT", "")) or _PLAIN.split(",")
    return [field for item in items for field in (FIELDS if item.lower() == "all" else [_field(item)])]


def _field(item: str) -> Field:
    name, _, width = item.lower().partition("%")
    close = [field for field in FIELDS if name and field.name.lower().startswith(name)]
    if not close or not re.fullmatch(r"(-?[0-9]{1,4})?", width):
        hint = suggestion_among(name, [field.name for field in FIELDS], "fields")
        raise invalid(f'Invalid field requested: "{item}". {hint}')
    field = next((each for each in close if each.name.lower() == name), close[0])
    return field._replace(width=int(width or 0) or field.width)


def _unit(parsed: Parsed) -> str | None:
    if (text := parsed.last("units")) is None:
        return "" if parsed.has("noconvert") else None
    if (unit := text.strip().upper()[:1]) not in list(PREFIXES):
        raise invalid(f"--units: {text!r} is none of K, M, G, T and P.")
    return unit


def _period(parsed: Parsed) -> tuple[float, float | None]:
    """As sacct's manual has it under "default time window". None is now."""
    now = time.time()
    given = {name: parsed.last(name) for name in ("starttime", "endtime")}
    reader = partial(parse_moment, now=now, past=True)
    since, until = (None if text is None else max(0, read(reader, text, f"--{name}")) for name, text in given.items())
    if since is None:
        since = 0 if parsed.has("jobs") else now if parsed.has("state") else reader("midnight")
    elif until is None and parsed.has("state"):
        until = since
    if until is not None and until < since:
        raise invalid("The start time is after the end time. Give an earlier one with --starttime.")
    return since, until and math.floor(until) + 1  # Times are typed and shown in whole seconds.


def _was_in(row: Row, wanted: frozenset[str], since: float, until: float) -> bool:
    start, end = start_of(row), row.job["finished"]
    periods = {row.state: (end or time.time(), end), "PENDING": (row.job["submitted"], start)}
    if row.nodes and row.state != "SUSPENDED":
        periods["RUNNING"] = start, end
    spans = [span for state, span in periods.items() if state in wanted] if wanted else [(row.job["submitted"], end)]
    return any(first <= until and (last or math.inf) >= since for first, last in spans)


def _steps(row: Row, choice: Choice, parsed: Parsed) -> list[bool]:
    """For each of its lines, whether that is the step's."""
    named = {job.step for job in choice.jobs if job.number == row.number} or {None}
    has_step = bool(row.nodes and named & {None, "batch"}) and not parsed.has("allocations")
    return [False] * (None in named) + [True] * has_step


def _table(fields: Sequence[Field], lines: Sequence[Line], parsed: Parsed) -> Iterator[str]:
    heads = [] if parsed.has("noheader") else [[field.name for field in fields]]
    if parsed.has("parsable") or parsed.has("parsable2"):
        bar = parsed.last("delimiter") or "|"
        cells = ([_parsable(field, line, bar) for field in fields] for line in lines)
        yield from (bar.join(row) + bar * (not parsed.has("parsable2")) for row in (*heads, *cells))
        return
    if heads:
        yield "".join(_padded(field.name[: abs(field.width)], field.width) for field in fields)
        yield "".join(_padded("-" * abs(field.width), field.width) for field in fields)
    for line in lines:
        yield "".join(_padded(escaped(str(field.value(line))), field.width) for field in fields)


def _parsable(field: Field, line: Line, delimiter: str) -> str:
    return as_cell(field.value(line), delimiter) if field.name in _USERS_OWN_TEXT else str(field.value(line))


def _padded(text: str, width: int) -> str:
    cut = text if len(text) <= abs(width) else f"{text[: abs(width) - 1]}+"
    return f"{cut.ljust(-width).rjust(width)} "
