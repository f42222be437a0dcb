"""The same two jobs and a step, as people save them."""

import csv
import io

import pytest

from dibs.core.text.units import GIB, HOUR
from dibs.simulator.traces.sacct.replay import ADVICE, FORMAT
from dibs.simulator.traces.sacct.runs import STEP
from tests.simulator.traces.files import jobs, read, refusal, skipped

CLEAN = """\
JobID|JobName|User|Submit|Start|Elapsed|Timelimit|State|AllocTRES|NodeList|Comment
41|né 日本|ada|2026-03-01T10:00:00|2026-03-01T10:00:05|01:00:00|02:00:00|CANCELLED by 7|cpu=8,mem=4G,node=2|n[1,3]|
41.batch|batch||2026-03-01T10:00:05|2026-03-01T10:00:05|01:00:00||CANCELLED|cpu=4,mem=2G,node=1|n1|
42_7|fit|bo|2026-03-01T10:01:00|2026-03-01T10:02:00|00:00:30|00:10:00|FAILED|cpu=1,gres/gpu=1,mem=1G,node=1|g1|
"""
EXPECTED = [
    (0, "ada", HOUR, {"cpu": 4000, "memory": 2 * GIB, "nodes": 2, "time_limit": 2 * HOUR}),
    (60, "bo", 30, {"cpu": 1000, "memory": GIB, "gpu": 1000, "time_limit": 600}),
]
HEAD, BODY = CLEAN.split("\n", 1)
TABLE = [line.split("|") for line in CLEAN.splitlines()]
PROMPT = "\x1b[32m[ada@login1 ~]$\x1b[0m "
COLUMNS = HEAD.replace("|", ",")


def fixed_width(table, *, rule=True, side=bytes.rjust):
    widths = [max(len(cell.encode()) for cell in column) + 2 for column in zip(*table, strict=True)]
    rows = [table[0], *[["-" * width for width in widths]] * rule, *table[1:]]
    return b"".join(b" ".join(map(side, (cell.encode() for cell in row), widths)) + b" \n" for row in rows).decode()


def from_a_spreadsheet(**dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(TABLE)
    return text.getvalue()


SAVED = {
    "-P": CLEAN,
    "-p": CLEAN.replace("\n", "|\n"),
    "a header typed above -p": f"{HEAD}\n" + BODY.replace("\n", "|\n"),
    "--delimiter=;": CLEAN.replace("|", ";"),
    "--delimiter=, which sacct does not quote": CLEAN.replace("|", ","),
    "-p --delimiter=,": CLEAN.replace("\n", "|\n").replace("|", ","),
    "--delimiter=^|^": CLEAN.replace("|", "^|^"),
    "tabs, trimmed by an editor": CLEAN.replace("|\n", "\n").replace("|", "\t"),
    "a bar in a job's name": CLEAN.replace("|fit|", "|fit|a|b|"),
    "a quote in a job's name": CLEAN.replace("|fit|", '|"fit|'),
    "other order and case": "\n".join("|".join(reversed(row)) for row in [HEAD.lower().split("|"), *TABLE[1:]]),
    "headings as words": CLEAN.replace("JobID", "Job ID").replace("AllocTRES", "alloc_tres"),
    "CSV": from_a_spreadsheet(),
    "CSV with every cell quoted": from_a_spreadsheet(delimiter=";", quoting=csv.QUOTE_ALL),
    "times with a space": CLEAN.replace("01T10", "01 10"),
    "a Markdown table": "```\n" + "".join(f"| {' | '.join(row)} |\n" for row in [TABLE[0], ["---"] * 11, *TABLE[1:]]),
    "fixed width": fixed_width(TABLE),
    "fixed width without its dashes": fixed_width(TABLE, rule=False),
    "fixed width, to the left": fixed_width(TABLE, side=bytes.ljust),
    "fixed width from a web page": fixed_width(TABLE).replace(" ", "\N{NO-BREAK SPACE}"),
    "a prompt": f"{PROMPT}sacct -aP -S 2026-03-01 \\\n  --format={COLUMNS}\n{CLEAN}{PROMPT}\n",
    "a job's name like a command": CLEAN.replace("|fit|", "|watch sacct -o jobid|"),
    "no header, under its command": f"$ sacct -nP -o {COLUMNS.lower().replace('jobname', 'name%30')}\n{BODY}",
    "two outputs, one after the other": CLEAN.replace("42_7", f"{HEAD}\n42_7"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_every_way_of_saving_gives_the_same_jobs(text):
    workload = read(text.encode())

    assert jobs(workload) == EXPECTED
    assert (dict(workload.skipped), [node.name for node in workload.scenario.nodes]) == ({STEP: 1}, ["g1", "n1", "n3"])


@pytest.mark.parametrize("text", [BODY, fixed_width(TABLE).split("\n", 2)[2].replace("né 日本", "ne")])
def test_rows_with_no_header_need_their_columns_named(text):
    assert "no header. Name its columns with --columns" in refusal(text.encode())
    assert "Save it as UTF-8" in refusal(text.encode("utf-16"), columns=COLUMNS)
    assert jobs(read(text.encode(), columns=COLUMNS.removesuffix(",Comment" * ("|" not in text)))) == EXPECTED


def test_a_row_whose_cells_could_belong_either_way_is_not_guessed_at():
    text = "JobID|JobName|User|Constraints|Submit|Elapsed|NCPUS\n1|a|ada||2026-03-01T10:00:00|00:01:00|1\n"
    workload = read(text + "2|a|bo|intel|amd|2026-03-01T10:00:00|00:01:00|1\n3|a|cy||2026-03-01T10:0")
    assert skipped(workload) == {"cells that do not line up with the columns": (2, 3)}


def test_values_that_were_cut_off_are_made_good_from_others_or_owned_up_to():
    workload = read("""
               JobID      User  AllocTRES  AllocCPUS              Submit    Elapsed  Timelimit TimelimitR
        ------------ --------- ---------- ---------- ------------------- ---------- ---------- ----------
        12345678_10+ margarit+ billing=1+         12 2026-03-01T10:00:00 10-13:27:+ 37-14:00:+
        12345678_10+           cpu=12,me+         12 2026-03-01T10:00:00 10-13:27:+
        12345678_10+ margarit+ billing=1+         12 2026-03-01T10:00:00   00:00:09 Partition+ Partition+
    """)

    assert jobs(workload) == [
        (0, "margarit+", 253 * HOUR + 27 * 60, {"cpu": 12000, "time_limit": 902 * HOUR}),
        (0, "margarit+", 9, {"cpu": 12000}),
    ]
    assert skipped(workload) == {STEP: (1, 4)}
    assert sum("cut off the end of" in sentence for sentence in workload.assumed) == 2


REFUSED = {
    "no column for Submit or Elapsed (or Start and End).": "JobID JobName Partition AllocCPUS State\n1 a b 1 FAILED",
    "no column for AllocTRES (or AllocCPUS).": "JobID|Submit|Start|End\n1|a|b|c",
    "This is from sacct --json": '{\n "meta": {"Slurm": {"release": "23.02"}},\n "jobs": []}',
}


@pytest.mark.parametrize(("message", "text"), REFUSED.items(), ids=REFUSED)
def test_output_that_will_not_do_is_told_the_command_that_makes_some(message, text):
    assert message in refusal(text)
    assert refusal(text).endswith(ADVICE)


def test_the_command_that_is_advised_leaves_only_the_machine_to_assume():
    times = "2026-03-01T10:00:00|" * 3 + "2026-03-01T10:01:00"
    workload = read(f"{FORMAT.replace(',', '|')}\n1|ada|{times}|00:01:00|00:05:00|COMPLETED|cpu=1,mem=1G|n1|fit")
    assert [sentence.split(",")[0] for sentence in workload.assumed] == ["The machine is the nodes in NodeList"]


def test_a_date_that_could_be_read_two_ways_is_not():
    assert "not written like 2026-03-29T14:09:03 (2, from line 2)" in refusal(
        CLEAN.replace("2026-03-01T", "01/03/2026 ")
    )
