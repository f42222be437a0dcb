"""Ids, options, units and lists of hosts. What is expected is what Slurm 22.05 reads and prints."""

from datetime import datetime

import pytest

from dibs import DibsError
from dibs.core.jobs.ids import JobId
from dibs.core.text.hostlists import hostlist, parse_hostlist
from dibs.core.text.units import GIB, KIB, MIB, parse_signal
from dibs.integrations.slurm import ids, units
from dibs.integrations.slurm.ids import Selection
from dibs.integrations.slurm.options import Options

IDS = {
    " 12 ": Selection(12),
    "12_*": Selection(12),
    "12_3": Selection(12, (range(3, 4),)),
    "12_[1-3,7]": Selection(12, (range(1, 4), range(7, 8))),
    "12_[0-40:4%2]": Selection(12, (range(0, 41, 4),)),
    "12.Batch": Selection(12, None, "batch"),
    "12_3.0": Selection(12, (range(3, 4),), "0"),
    "1000000120000003": Selection(12, (range(3, 4),)),
}


@pytest.mark.parametrize(("text", "meant"), IDS.items())
def test_an_id_is_read(text, meant):
    assert ids.parse(text) == meant


@pytest.mark.parametrize(
    "text", ["", "0", "x", "-1", "12_", "12_[3-1]", "12_[1,,2]", "١٢", "1000000000000003", "9" * 30]
)
def test_what_is_not_an_id_is_refused(text):
    with pytest.raises(ValueError, match="Invalid job id"):
        ids.parse(text)


@pytest.mark.parametrize("job", ["1_0", "12_3", f"799999999_{ids.HIGHEST_TASK}"])
def test_a_task_has_a_number_that_leads_back_to_it_and_is_no_jobs(job):
    number = ids.numeric(job)

    assert ids.dibs_id(str(number)) == job
    assert int(float(number)) == number
    with pytest.raises(ValueError, match="not a job id"):
        JobId.parse(str(number))


def test_a_list_of_ids_is_not_split_within_brackets():
    assert ids.parse_list("5, 12_[1,3] 7") == [Selection(5), Selection(12, (range(1, 2), range(3, 4))), Selection(7)]


@pytest.mark.parametrize(
    ("tasks", "text"),
    [([4], "4"), ([1, 2, 3, 7], "1-3,7"), ([0, 4, 8, 12], "0,4,8,12"), (range(1, 20, 2), "1-19:2")],
)
def test_tasks_are_written_briefly(tasks, text):
    assert ids.format_tasks(tasks) == text


OPTIONS = Options(
    "tool",
    {
        "-c --cpus=N": "CPUs",
        "--mem=SIZE": "",
        "--mem-per-cpu=SIZE": "",
        "-h --noheader": "",
        "-x --exclusive[=WHO]": "",
    },
    {"-w --nodelist=NODES": "Name a pool."},
)
LINES = {
    "-c4 -c 5 --cpus=6 --cp 7": ([("cpus", "4"), ("cpus", "5"), ("cpus", "6"), ("cpus", "7")], []),
    "-hc4 a --mem -1 b": ([("noheader", ""), ("cpus", "4"), ("mem", "-1")], ["a", "b"]),
    "--exclusive a --exclusive=user -xmcs": ([("exclusive", ""), ("exclusive", "user"), ("exclusive", "mcs")], ["a"]),
    "- -- -c": ([], ["-", "-c"]),
}
SLIPS = {
    "--me=4": "option '--me' is ambiguous; possibilities: --mem --mem-per-cpu",
    "--noheadre": "unrecognized option '--noheadre'. Did you mean '--noheader'?",
    "-mem=4G": "invalid option -- 'm'. Did you mean --mem=4G?",
    "-c": "option '-c' requires an argument",
    "--noheader=1": "option '--noheader' doesn't allow an argument",
    "-w n1": "-w (--nodelist) is not supported. Name a pool.",
}


@pytest.mark.parametrize(("line", "parsed"), LINES.items())
def test_options_are_read_as_getopt_does(line, parsed):
    assert OPTIONS.parse(line.split()) == parsed


def test_what_follows_a_command_is_its_own():
    assert OPTIONS.parse(["-h", "ls", "-c"], until_first_word=True) == ([("noheader", "")], ["ls", "-c"])


@pytest.mark.parametrize(("line", "message"), SLIPS.items())
def test_a_slip_is_named(line, message):
    with pytest.raises(DibsError) as raised:
        OPTIONS.parse(line.split())

    assert raised.value.message == message


LIMITS = {"90": 5400, "1:30": 120, "1:30:00": 5400, "1-2": 93600, "1-2:03": 93780, "1-0:0:1": 86460, "0": None}


@pytest.mark.parametrize(("text", "seconds"), [*LIMITS.items(), (" Unlimited ", None)])
def test_a_time_limit_is_in_whole_minutes(text, seconds):
    assert units.parse_time_limit(text) == seconds


@pytest.mark.parametrize(
    ("seconds", "brief", "full"),
    [(5, "0:05", "00:00:05"), (600, "10:00", "00:10:00"), (3723, "1:02:03", "01:02:03"), (86405, *["1-00:00:05"] * 2)],
)
def test_a_time_is_written(seconds, brief, full):
    assert (units.format_time(seconds), units.format_full_time(seconds)) == (brief, full)


MOMENTS = {
    "2030-01-02": ("2030-01-02 00:00:00",) * 2,
    "2030-01-02T03:04:05": ("2030-01-02 03:04:05",) * 2,
    "01/02/30-03:04": ("2030-01-02 03:04:00",) * 2,
    "0102": ("2031-01-02 00:00:00",) * 2,
    "now-2days": ("2031-06-13 13:00:00",) * 2,
    "NOW+90": ("2031-06-15 13:01:30",) * 2,
    "tomorrow": ("2031-06-16 00:00:00",) * 2,
    "noon": ("2031-06-16 12:00:00", "2031-06-15 12:00:00"),
    "4pm": ("2031-06-15 16:00:00", "2031-06-14 16:00:00"),
}


@pytest.mark.parametrize(("text", "moments"), MOMENTS.items())
def test_a_moment_is_read_looking_ahead_or_back(text, moments):
    now = datetime(2031, 6, 15, 13).timestamp()

    found = (units.parse_moment(text, now, past=past) for past in (False, True))

    assert tuple(str(datetime.fromtimestamp(each)) for each in found) == moments


@pytest.mark.parametrize(("text", "size", "written"), [("1000", 1000 * MIB, "1000M"), ("4gb", 4 * GIB, "4G")])
def test_a_size_is_read_and_written(text, size, written):
    assert (units.parse_size(text), units.format_size(size)) == (size, written)


def test_a_size_changes_its_unit_only_at_halves():
    sizes = (1536 * MIB, 1537 * MIB, 1080 * KIB)

    assert [units.format_size(size, "K") for size in sizes] == ["1.50G", "1537M", "1080K"]


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        *((units.parse_time, text) for text in ("", "1h", "1:2:3:4", "1.5")),
        *((units.parse_size, text) for text in ("", "1,5G", "-1")),
        *((parse_signal, text) for text in ("", "USR3", "999")),
        *((lambda text: units.parse_moment(text, 0), text) for text in ("", "5", "2030-02-30", "25:00", "now+1year")),
    ],
)
def test_what_cannot_be_read_is_answered_with_an_example(parse, text):
    with pytest.raises(ValueError, match="Write"):
        parse(text)


@pytest.mark.parametrize("text", ["n1", "n[1-3,7],gpu", "n[08-11]", "n[9-10]", "a,b", "10.0.0.[1-2]"])
def test_hosts_are_written_as_they_are_read(text):
    assert hostlist(parse_hostlist(text)) == text
