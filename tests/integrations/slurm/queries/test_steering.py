"""scancel and scontrol."""

import pytest

from dibs.integrations.slurm import ids
from tests.site import gated, until

SLEEP = ["sleep", "600"]
# Each notes the signals that it gets. The step is one in the way that srun makes it so.
LISTEN = (
    "trap 'echo $0 USR1 >> heard' USR1; trap 'echo $0 USR2 >> heard' USR2; echo >> ready; while :; do sleep 0.02; done"
)
SCRIPT = ["sh", "-c", f'SLURM_STEP_ID=0 sh -c "$1" step & {LISTEN}', "script", LISTEN]


def test_jobs_and_tasks_are_cancelled_by_any_form_of_id(site, slurm):
    running, spared = site.submit(SLEEP), site.submit(SLEEP)
    array = site.submit(SLEEP, array="1-9", suspended=True)

    assert slurm(f"scancel {running} {array}_[2-4],{ids.numeric(f'{array}_9')} 999999") == []

    assert site.client.wait(running)["state"] == "cancelled"
    assert slurm("squeue -ho %i") == [f"{array}_[1,5-8]", spared]
    assert slurm(f"scancel {running}") == slurm(f"scancel -s KILL {array}") == []
    assert site.state(array) == "cancelled"


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ("--me", []),
        ("-n other", ["array", "array"]),
        ("-t PENDING", ["array"]),
        ("-t pd -n array", ["other", "array"]),
        ("-u nobody", ["array", "other", "array"]),
        ("-p gpu", ["array", "other", "array"]),
    ],
)
def test_filters_narrow_what_is_cancelled(site, slurm, options, left):
    site.submit(SLEEP, name="array", array="1-5%1")
    site.submit(SLEEP, name="other", suspended=True)

    slurm(f"scancel {options}")

    assert slurm("squeue -ho %j -t PD,R") == left


@pytest.mark.parametrize("options", ["''", "-n ''", "-u ''", "-t ''", "-p ,", "--me ''"])
def test_a_variable_that_was_not_set_cancels_nothing(site, slurm, options):
    job = site.submit(SLEEP)

    slurm.refusal(f"scancel {options}")

    assert site.state(job) == "running"


@pytest.mark.parametrize(
    ("line", "heard"),
    [
        ("scancel {} --signal USR1", ["step USR1"]),
        ("scancel -b -s SIGUSR1 {}", ["script USR1"]),
        ("scancel -s usr1 {}.batch", ["script USR1"]),
        ("scancel --full --signal=10 {}", ["script USR1", "step USR1"]),
    ],
)
def test_a_signal_goes_to_the_steps_the_script_or_both(site, slurm, line, heard):
    job = site.submit(SCRIPT)
    until(lambda: len(site.lines("ready")) == 2)

    slurm(line.format(job))
    site.client.signal(job, "USR2", all_processes=True)  # Once both have heard this, they have heard all of them.

    until(lambda: {"script USR2", "step USR2"} <= set(site.lines("heard")))
    assert sorted(line for line in site.lines("heard") if "USR1" in line) == heard
    assert site.state(job) == "running"


def test_a_signal_that_cannot_arrive_is_an_error(site, slurm):
    held, done = site.submit(SLEEP, suspended=True), site.client.wait(site.submit(["true"]))["id"]

    assert slurm.refusal(f"scancel -s USR1 {held} {done}").splitlines() == [
        f"scancel: error: Kill job error on job id {held}: Job is pending execution",
        f"scancel: error: Kill job error on job id {done}: Invalid job id specified",
    ]
    assert slurm(f"scancel -Q -s USR1 {done}") == []


def test_hold_is_for_waiting_tasks_and_suspend_for_running_ones(site, slurm):
    array = site.submit(SLEEP, array="1-3", cpu=4)

    def after(command):
        slurm(f"scontrol {command}")
        return slurm(f"squeue -ho '%K %t %r' -S i -j {array}")

    assert after(f"hold {array}") == ["1 R None", "2-3 PD JobHeldUser"]
    assert after(f"suspend {array}") == ["1 S None", "2-3 PD JobHeldUser"]
    assert after(f"resume {array}") == ["1 R None", "2-3 PD JobHeldUser"]
    assert after(f"release JobId={array}_3") == ["1 R None", "2 PD JobHeldUser", "3 PD Resources"]


def test_requeue_starts_a_task_over_whether_it_runs_or_has_ended(site, slurm):
    task = site.submit(gated("task"), array="3") + "_3"
    site.started("task")

    slurm(f"scontrol requeue {task}")
    until(lambda: len(site.lines("task.started")) == 2)
    site.release("task")
    site.client.wait(task)
    slurm(f"scontrol requeue {ids.numeric(task)}")

    assert site.client.wait(task)["attempts"] == 3
    assert "Restarts=2" in slurm(f"scontrol -o show job {task}")[0].split()


def test_what_does_not_apply_to_a_job_gets_slurms_words(site, slurm):
    held, done = site.submit(SLEEP, suspended=True), site.client.wait(site.submit(["true"]))["id"]

    assert slurm.refusal(f"scontrol requeue {held}") == f"Job is pending execution for job {held}"
    assert slurm.refusal(f"scontrol resume {held}") == f"Job is not suspended for job {held}"
    assert slurm.refusal(f"scontrol hold {done}") == f"Job has already finished for job {done}"
    assert slurm.refusal("scontrol show job 999999") == "slurm_load_jobs error: Invalid job id specified"
    assert slurm.refusal(f"scontrol release 999999,{held}") == "Invalid job id specified for job 999999"
    assert site.state(held) == "running"


def test_a_time_limit_is_set_raised_lowered_and_lifted(site, slurm):
    job = site.submit(SLEEP)

    def after(change):
        slurm(f"scontrol update JobId={job} {change}")
        return slurm(f"squeue -ho '%l %j' -j {job}")[0]

    assert "no single time limit" in slurm.refusal(f"scontrol update job {job} TimeLimit=+5")
    assert after("TimeLimit=1:00:00 JobName=renamed") == "1:00:00 renamed"
    assert after("timelimit=+30") == "1:30:00 renamed"
    assert after("TimeLimit-=10") == "1:20:00 renamed"
    assert "no time" in slurm.refusal(f"scontrol update JobId={job} TimeLimit=-80")
    assert after("TimeLimit=UNLIMITED") == "UNLIMITED renamed"


def test_show_job_leads_a_script_to_itself_and_its_output(site, slurm, node):
    (site.work / "job.sh").write_text("#!/bin/sh\necho out; echo err >&2; sleep 600\n")
    array = slurm.sbatch("-a 3 -t 90 -J train -o %x-%A_%2a.out -e %j.err job.sh first")
    number = ids.numeric(f"{array}_3")
    until(lambda: site.lines(f"{number}.err"))

    lines = slurm(f"scontrol show job {number}")

    assert lines[0] == f"JobId={number} ArrayJobId={array} ArrayTaskId=3 JobName=train"
    assert lines[3] == "   JobState=RUNNING Reason=None Dependency=(null)"
    assert {"TimeLimit=01:30:00", f"BatchHost={node}"} <= set(" ".join(lines).split())
    assert lines[-5:] == [
        f"   Command={site.work}/job.sh first",
        f"   WorkDir={site.work}",
        f"   StdErr={site.work}/{number}.err",
        f"   StdOut={site.work}/train-{array}_03.out",
        "",
    ]
    assert site.lines(f"train-{array}_03.out") == ["out"]


def test_lists_of_hosts_are_spelt_out_and_back(slurm, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_NODELIST", "n[09-10]")

    assert slurm("scontrol show hostnames") == ["n09", "n10"]
    assert slurm("scontrol show hostname a[1-2],b") == ["a1", "a2", "b"]
    assert slurm("scontrol show hostlistsorted n10,n9") == ["n[9-10]"]
