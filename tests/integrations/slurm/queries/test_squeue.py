"""The layouts and the error texts are those of Slurm 22.05."""

import time

import pytest

from dibs.integrations.slurm import ids, squeue
from dibs.integrations.slurm.queries import calls
from dibs.integrations.slurm.queries.rows import rows_of
from dibs.integrations.slurm.units import format_moment
from tests.site import POLICY, gated, until

SLEEP = ["sleep", "600"]


def test_the_plain_layout_has_waiting_jobs_first_and_an_arrays_on_one_line(site, slurm, me, node):
    array = site.submit(SLEEP, name="a-rather-long-name", array="1-99%1")
    site.reaches(f"{array}_1", "running")
    site.client.cancel(f"{array}_50")

    head, waiting, running = slurm("squeue")

    assert head == "             JOBID PARTITION     NAME     USER ST       TIME  NODES NODELIST(REASON)"
    folded = f"{array}_[2-49,51-99%1]"[:18]
    assert waiting == f"{folded:>18}   default a-rather {me[:8]:>8} PD       0:00      1 (JobArrayTaskLimit)"
    assert running[:50] + running[60:] == f"{array + '_1':>18}   default a-rather {me[:8]:>8}  R       1 {node}"


def test_each_way_of_waiting_has_its_reason(site, slurm):
    first = site.submit(SLEEP, cpu=4)
    site.submit(SLEEP, after=[first, f"{first}:ended"])
    site.submit(SLEEP, delay="1h")
    site.submit(SLEEP)
    site.submit(SLEEP, suspended=True)

    assert slurm("squeue -h -t pd -o '%T %r %E'") == [
        f"PENDING Dependency afterok:{first}(unfulfilled),afterany:{first}(unfulfilled)",
        "PENDING BeginTime (null)",
        "PENDING Resources (null)",
        "PENDING JobHeldUser (null)",
    ]


def test_nextflow_sees_every_end_and_never_a_preempted_job(site, slurm, me):
    site.client.apply_policy("scheduling: {grace: 10m}")
    ended = {
        site.submit(["true"]): "CD",
        site.submit(["false"]): "F",
        site.submit(SLEEP, time_limit="0.1s"): "TO",
        site.client.cancel(site.submit(SLEEP, suspended=True))["id"]: "CA",
    }
    for job in ended:
        site.client.wait(job)
    frozen = site.submit(SLEEP, cpu=4, priority="low", preempt="freeze")
    site.reaches(frozen, "running")
    stubborn = site.submit(["sh", "-c", f"trap '' TERM; {gated('stubborn')[2]}"], priority="high")
    site.started("stubborn")
    site.client.cancel(stubborn)

    # It names the partition that it gave to sbatch, which ran the job in the only pool.
    states = dict(map(str.split, slurm(f"squeue --noheader -o '%i %t' -t all -p long -u {me}")))
    site.release("stubborn")

    assert states.items() >= (ended | {frozen: "S", stubborn: "CG"}).items()


def test_batchspawner_follows_a_job_until_it_is_forgotten(site, slurm, node, monkeypatch):
    job = site.submit(gated("hub"), suspended=True)
    poll = f"squeue -h -j {job} -o '%T %B'"
    assert slurm(poll) == ["PENDING n/a"]

    site.client.resume(job)
    site.started("hub")
    assert slurm(poll) == [f"RUNNING {node}"]

    site.release("hub")
    site.client.wait(job)
    assert slurm(poll) == []

    monkeypatch.setattr(squeue, "REMEMBERED_FOR", 0)
    assert slurm.refusal(poll) == "slurm_load_jobs error: Invalid job id specified"


def test_an_unknown_job_is_an_error_only_when_it_is_the_only_one_named(site, slurm):
    job = site.submit(SLEEP)

    assert slurm.refusal("squeue -j 999999") == "slurm_load_jobs error: Invalid job id specified"
    assert slurm(f"squeue -ho %i -j {job},999999") == [job]


def test_tasks_are_picked_out_of_an_array(site, slurm):
    array = site.submit(SLEEP, array="1-2000%3", suspended=True)

    assert slurm(f"squeue -ho '%i %K %F %A' -j {array}") == [f"{array}_[1-2000%3] 1-2000%3 {array} {array}"]
    assert slurm(f"squeue -ho %i -j {array}_7,{array}_[9-10],{array}_6000") == [f"{array}_[7,9-10]"]
    assert slurm(f"squeue -ho %i -j {array}_[2-3000]") == [f"{array}_[2-2000]"]
    assert slurm(f"squeue -ho '%i %A' -j {ids.numeric(f'{array}_7')}") == [f"{array}_7 {ids.numeric(f'{array}_7')}"]
    assert slurm(f"squeue -rho %i -j {array}") == [f"{array}_{task}" for task in range(1, 2001)]


def test_tasks_that_differ_do_not_share_a_line(site, slurm):
    array = site.submit(SLEEP, array="1-5", delay="1h")
    site.client.update(f"{array}_2", memory="1G")
    site.client.suspend(f"{array}_4")

    assert slurm(f"squeue -ho '%K %m %r' -j {array}") == [
        "1,3,5 512M BeginTime",
        "2 1G BeginTime",
        "4 512M JobHeldUser",
    ]


def test_jobs_are_filtered_and_sorted(site, slurm, me, node):
    site.client.apply_policy(f"{POLICY}\npools: {{cpu: {{nodes: [{node}]}}, gpu: {{nodes: [{node}]}}}}")
    site.submit(SLEEP, name="café", pool="gpu", time_limit="2h")
    site.submit(SLEEP, name="b", pool="cpu", fallback=False, time_limit="50m", suspended=True)
    site.submit(SLEEP, name="c,d", pool="cpu", fallback=False, suspended=True)

    def names(options):
        return slurm(f"squeue -ho %j {options}")

    assert names("-n cafe\u0301,b") == ["b", "café"]
    assert names("-n c,d") == ["c,d"]
    assert names("-p gpu") == names(f"-w {node}") == names("-t Running") == ["café"]
    assert names("--me -S l") == names(f"-u {me},nobody -S l") == ["b", "café", "c,d"]
    assert names("-S -i") == ["c,d", "b", "café"]
    assert names("-u nobody") == []


FORMATS = {
    "-o 'a %5j|%.5j|%.12j|%j 100%%'": [
        "a NAME | NAME|        NAME|NAME 100%",
        "a train|train|    training|training 100%",
    ],
    "-o '%.3l|%3l|%C %m %b'": ["TIM|TIM|CPUS MIN_MEMORY TRES_PER_NODE", "1-02:00:00|1-0|2 1.50G gres:gpu:1"],
    "-O 'name,STATE:.10,tres-alloc:|'": [
        "NAME                     STATETRES_ALLOC|",
        "training               PENDINGcpu=2,mem=1.50G,node=1,billing=2,gres/gpu=1|",
    ],
}


@pytest.mark.parametrize(("options", "lines"), FORMATS.items())
def test_columns_are_laid_out_as_asked(site, slurm, options, lines):
    site.submit(SLEEP, name="training", cpu=1.5, memory="1536M", gpu=1, time_limit="26h", suspended=True)

    assert slurm(f"squeue {options}") == lines


def test_a_format_in_the_environment_gives_way_to_options(site, slurm, monkeypatch):
    monkeypatch.setenv("SQUEUE_FORMAT", "%j %T")

    assert slurm("squeue") == ["NAME STATE"]
    assert slurm("squeue -o %i") == ["JOBID"]
    assert slurm("squeue -l")[1].split()[4:7] == ["STATE", "TIME", "TIME_LIMI"]


def test_start_gives_the_servers_estimate(site, slurm):
    site.submit(SLEEP, cpu=4, time_limit="1h")
    job = site.submit(SLEEP)
    expected = site.client.why(job)["expected_start"]["at"]

    (line,) = slurm("squeue --start -h")

    assert line.split()[5] in (format_moment(expected + slip) for slip in (-1, 0, 1))
    assert expected > time.time() + 3000


def test_time_stands_still_while_a_job_is_frozen(site, slurm):
    job = site.submit(SLEEP, time_limit="1h")
    until(lambda: slurm(f"squeue -ho %M -j {job}") != ["0:00"])
    site.client.suspend(job)
    (frozen,) = calls.Queries().unfinished([job], ())

    assert [item["run_time"] for item in calls.Queries().unfinished([job], ())] == [frozen["run_time"]]
    assert slurm(f"squeue -ho %L -j {job}") == ["{}:{:02}".format(*divmod(3600 - int(frozen["run_time"]), 60))]


def test_users_text_cannot_forge_a_row_or_a_column(site, slurm):
    folder = site.work / "a\n99|R\x1b[2J"
    folder.mkdir()
    job = site.client.submit(SLEEP, name="x|RUNNING", directory=folder, suspended=True)["id"]
    shown = f"x\\x7cRUNNING|{site.work}/a\\n99\\x7cR\\x1b[2J"

    assert slurm("squeue -ho '%j|%Z'") == slurm(f"sacct -nP -o JobName,WorkDir -j {job}") == [shown]
    assert len(slurm(f"scontrol -o show job {job}")) == 1


def test_a_long_queue_and_a_long_past_come_in_pages(site, slurm, monkeypatch):
    monkeypatch.setattr(calls, "PAGE", 2)
    jobs = [site.submit(SLEEP, suspended=True) for _ in range(4)]
    array = site.submit(SLEEP, array="1-5", suspended=True)
    assert slurm("squeue -ho %i") == [*jobs, f"{array}_[1-5]"]

    slurm("scancel --me")  # They all end at the same moment.

    ended = calls.Queries().finished((), (), site.client.job(array)["finished"], None)
    assert [item["id"] for item in ended] == [*jobs, *(f"{array}_{task}" for task in range(1, 6))]


def test_a_gang_is_one_job_and_a_task_that_ends_between_two_requests_is_listed_once(site, slurm):
    site.submit(SLEEP, cpu=2)
    (item,) = calls.Queries().unfinished((), ())
    exited = item | {"id": "7_0", "task": 0, "nodes": 2, "node": "n1", "state": "stopping"}
    ranks = [exited | {"id": "7_1", "task": 1, "node": "n2", "state": "running"}, exited]
    waiting = item | {"id": "8_1", "task": 1, "state": "pending", "node": None, "indexes": [[1, 3]]}

    gang, *tasks = rows_of([*ranks, waiting, item | {"id": "8_2", "task": 2, "state": "cancelled"}])

    assert (gang.id, gang.state, gang.node_list, gang.cpus) == ("7", "RUNNING", "n[1-2]", 4)
    assert [(row.id, row.state) for row in tasks] == [("8_[1,3]", "PENDING"), ("8_2", "CANCELLED")]


REFUSED = {
    "squeue -j ''": "Invalid job id ''",
    "squeue -t runing": "Invalid job state specified: runing. Did you mean 'RUNNING'?",
    "squeue -O JobID,Partiton": "Invalid format specification: Partiton. Did you mean 'Partition'?",
    "squeue -o '%i %'": "Invalid format specification: %",
    "squeue 12": "Name jobs with -j",
    "squeue --steps": "--steps is not supported",
    "squeue -w 'n[1-'": "is not a list of nodes",
    "sacct -o JobID,Elapsd": "Invalid field requested: \"Elapsd\". Did you mean 'Elapsed'?",
    "sacct -o State%x": 'Invalid field requested: "State%x"',
    "sacct -S yesterday": "--starttime: 'yesterday' is not a date",
    "sacct -S now -E now-1hour": "The start time is after the end time",
    "sacct --units=X": "none of K, M, G, T and P",
    "sinfo -t idel": "Bad state string: \"idel\". Did you mean 'idle'?",
    "scancel": "No job identification provided",
    "scancel -s USR3 1": "'USR3' is not a signal",
    "scancel 1.0": "cannot pick out step 1.0",
    "scontrol reqeue 1": "invalid keyword: reqeue. Did you mean 'requeue'?",
    "scontrol show config": "only job, hostnames and hostlist, not 'config'",
    "scontrol show hostnames 'n[1-'": "Invalid hostlist",
    "scontrol update JobId=1 Nice=5": "Updating nice is not supported",
    "scontrol update TimeLimit=5": "Say which job",
}


@pytest.mark.parametrize(("line", "message"), REFUSED.items())
def test_a_slip_is_refused_with_its_cause(slurm, line, message):
    refusal = slurm.refusal(line)

    assert refusal.startswith(f"{line.split()[0]}: error: ")
    assert message in refusal
