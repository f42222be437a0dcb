"""What sacct's values and rows mean, and the machine that they imply."""

import pytest

from dibs.core.text.units import DAY, GIB, HOUR, MIB, MINUTE
from dibs.simulator.traces.sacct.values import hosts, moment
from tests.simulator.traces.files import jobs, read, skipped, starts

USUAL = {"User": "ada", "Submit": "2026-03-01T10:00:00", "Elapsed": "01:00:00", "NCPUS": "4"}


def sacct(*rows):
    rows = [{"JobID": str(number), **USUAL, **row} for number, row in enumerate(rows, 1)]
    heads = list(dict.fromkeys(head for row in rows for head in row))
    return "\n".join(["|".join(heads), *("|".join(row.get(head, "") for head in heads) for row in rows)])


def at(clock):
    return f"2026-03-01T{clock}:00"


ASKS = [
    ({"Timelimit": "1-12:30:00"}, "time_limit", 36.5 * HOUR),
    ({"Timelimit": "2-12"}, "time_limit", 60 * HOUR),
    ({"Timelimit": "90:00"}, "time_limit", 90 * MINUTE),
    ({"TimelimitRaw": "90"}, "time_limit", 90 * MINUTE),
    *(
        ({"Timelimit": word}, "time_limit", None)
        for word in ("UNLIMITED", "Partition_Limit", "INVALID", "00:00:00", "")
    ),
    ({"ReqMem": "1000Mc"}, "memory", 4000 * MIB),
    ({"ReqMem": "3Gn", "NNodes": "2"}, "memory", 3 * GIB),
    ({"ReqMem": "62.50G", "NNodes": "2"}, "memory", 32000 * MIB),
    ({"ReqMem": "512000K"}, "memory", 500 * MIB),
    ({"ReqMem": "2000"}, "memory", 2000 * MIB),
    ({"ReqMem": f"{2**31 + 3000}Mn"}, "memory", 12000 * MIB),
    ({"ReqMem": f"{2**63 + 3000}Mn"}, "memory", 12000 * MIB),
    *(({"ReqMem": text}, "memory", None) for text in ("0n", "0?", "0", "")),
    ({"ReqMem": "0n", "ReqTRES": "cpu=1,mem=1G", "AllocTRES": "cpu=4,mem=0.25T"}, "memory", 256 * GIB),
    ({"AllocTRES": "billing=90,cpu=6", "ReqCPUS": "1"}, "cpu", 6000),
    ({"NCPUS": "1.50K"}, "cpu", 1536_000),
    ({"NCPUS": "100", "NNodes": "3"}, "cpu", 34_000),
    ({"NNodes": "0.00K", "NodeList": "a[1-2]"}, "nodes", 2),
    ({"AllocTRES": "cpu=4,gres/gpu:a100=2,gres/gpu=2,gres/gpumem=80G"}, "gpu", 2000),
    ({"AllocTRES": "cpu=4,gres/gpu:a100=2,gres/gpu:t4=1"}, "gpu", 3000),
    ({"AllocTRES": "cpu=4,gres/gpu=8,node=2"}, "gpu", 4000),
    ({"AllocTRES": "cpu=4,gres/gpuutil=53"}, "gpu", None),
    ({"ReqGRES": "gpu:v100:2,mic:1", "NNodes": "2"}, "gpu", 2000),
    ({"ReqGRES": "gpu"}, "gpu", 1000),
    ({"AllocGRES": "gpu:0"}, "gpu", None),
]


@pytest.mark.parametrize(("cells", "key", "value"), ASKS, ids=lambda each: str(each) * isinstance(each, dict))
def test_what_each_rank_asks_for(cells, key, value):
    ((*_, asked),) = jobs(read(sacct(cells), nodes="nodes: [{name: a, cpu: 2000, gpu: 4, count: 3}]"))
    assert asked.get(key) == value


RUNS = {
    "days": ({"Elapsed": "10-13:27:06"}, 10 * DAY + 13 * HOUR + 27 * MINUTE + 6),
    "minutes and seconds": ({"Elapsed": "02:15.057"}, 135),
    "raw": ({"Elapsed": "", "ElapsedRaw": "77"}, 77),
    "less than a second": ({"Elapsed": "00:00:00", "State": "FAILED", "Start": at("10:00"), "End": at("10:00")}, 0),
    "across a change of the clocks": ({"Start": at("10:00"), "End": at("12:00")}, HOUR),
    "cut off": ({"Elapsed": "0-01:59:+", "Start": at("10:00"), "End": at("12:00")}, 2 * HOUR),
    "suspended": ({"Elapsed": "INVALID", "Start": at("10:00"), "End": at("12:00"), "Suspended": "30:00"}, 90 * MINUTE),
    "still running": ({"State": "RUNNING", "Start": at("10:00"), "End": "Unknown"}, HOUR),
    "killed a little after its limit": ({"Elapsed": "01:00:26", "Timelimit": "01:00:00"}, HOUR),
}


@pytest.mark.parametrize(("cells", "seconds"), RUNS.values(), ids=RUNS)
def test_how_long_a_job_runs(cells, seconds):
    assert [runs_for for _, _, runs_for, _ in jobs(read(sacct(cells)))] == [seconds]


@pytest.mark.parametrize(
    "text", ["2026-03-01T10:00:00", "2026/3/1 10:00", "2026-03-01T11:00:00+01:00", "2026-03-01T10:00:00Z", "1772359200"]
)
def test_a_moment_in_any_form_that_has_one_meaning(text):
    assert moment(text) == 1772359200


def test_lists_of_hosts():
    assert hosts("r[1-2]n[08-09,11],gpu-a") == ("r1n08", "r1n09", "r1n11", "r2n08", "r2n09", "r2n11", "gpu-a")
    assert [hosts(text) for text in ("None assigned", "cpn-[01-0+", "n[1-999999999]", "")] == [()] * 4


NEVER_STARTED = [
    {"JobID": "7_[5-11%2]", "State": "PENDING", "Start": "Unknown"},
    {"State": "CANCELLED by 5", "Start": "None", "End": at("11:00")},
    {"State": "CANCELLED+", "Start": at("11:00"), "End": at("11:00")},
    {"Start": at("11:00"), "NodeList": "None assigned"},
]


@pytest.mark.parametrize("cells", NEVER_STARTED)
def test_a_job_that_never_started_is_counted_and_left_out(cells):
    workload = read(sacct({"Start": at("10:00")}, {"Elapsed": "00:00:00", **cells}))
    assert skipped(workload) == {"never started, so no run time": (1, 3)}


def test_each_run_of_a_requeued_job_is_replayed_and_a_repeated_row_is_not():
    first = {"JobID": "9", "Start": at("10:00"), "State": "REQUEUED"}
    again = {"JobID": "9", "Submit": at("11:00"), "Start": at("11:30"), "State": "RUNNING", "Elapsed": "00:00:10"}
    workload = read(sacct(first, again, again | {"State": "COMPLETED", "Elapsed": "00:05:00"}))

    assert [(job[0], job[2]) for job in jobs(workload)] == [(0, HOUR), (HOUR, 300)]
    assert skipped(workload) == {"the same run as an earlier row": (1, 4)}


def test_the_parts_of_a_heterogeneous_job_are_jobs_and_their_steps_are_not():
    workload = read(sacct({"JobID": "5+0"}, {"JobID": "5+0.batch"}, {"JobID": "5+1"}, {"JobID": "5+1.0"}))

    assert [job.name for job in workload.scenario.arrivals] == ["5+0", "5+1"]
    assert "Parts of heterogeneous jobs are scheduled each by itself (2)." in workload.assumed


def test_a_job_that_was_held_back_arrives_when_it_became_eligible():
    workload = read(sacct({"Eligible": at("10:30")}, {"Eligible": "Unknown"}))
    assert [(job.name, job.at) for job in workload.scenario.arrivals] == [("2", 0), ("1", 30 * MINUTE)]


THREE = [
    {"Start": at("10:00"), "AllocTRES": "cpu=8,mem=8G,node=2", "NodeList": "a[1-2]"},
    {"Start": at("10:30"), "AllocTRES": "cpu=2,gres/gpu=1,mem=1G,node=1", "NodeList": "a1"},
    {"Start": at("11:00"), "AllocTRES": "cpu=4,mem=2G,node=1", "NodeList": "a2"},
]
MACHINES = {
    "each node that is named": (None, [("a1", 6, 5, 1), ("a2", 4, 4, 0)]),
    "one pool of the most that ran at once": ("NodeList", [("machine", 10, 9, 1)]),
    "one pool of all that was asked for at once": ("Start", [("machine", 14, 11, 1)]),
}


@pytest.mark.parametrize(("left_out", "nodes"), MACHINES.values(), ids=MACHINES)
def test_the_machine_is_the_least_that_the_record_needs(left_out, nodes):
    workload = read(sacct(*({head: cell for head, cell in row.items() if head != left_out} for row in THREE)))

    assert [
        (node.name, node.cpu / 1000, node.memory / GIB, len(node.gpus)) for node in workload.scenario.nodes
    ] == nodes
    assert starts(workload) == [0, 0, 0 if left_out == "Start" else HOUR]


@pytest.mark.parametrize(
    ("nodes", "ranks", "cpu"), [("cpu: 16, count: 4", 2, 4000), ("cpu: 16", None, 8000), ("cpu: 3, count: 4", 3, 3000)]
)
def test_a_job_of_several_nodes_keeps_their_number_where_it_can(nodes, ranks, cpu):
    workload = read(sacct(THREE[0]), nodes=f"nodes: [{{name: a, {nodes}}}]")
    ((*_, asked),) = jobs(workload)

    assert (asked.get("nodes"), asked["cpu"], starts(workload)) == (ranks, cpu, [0])
    assert any("another number" in sentence for sentence in workload.assumed) == (ranks != 2)


def test_a_job_of_one_node_is_never_split():
    assert starts(read(sacct({}), nodes="nodes: [{name: a, cpu: 3, count: 4}]")) == [None]
