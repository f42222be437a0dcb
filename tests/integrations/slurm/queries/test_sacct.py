"""The layouts are those of Slurm 22.05 with slurmdbd."""

import json
import re

from dibs.integrations.slurm import ids
from dibs.integrations.slurm.units import format_moment
from dibs.store.jobs.filters import ROWS_IN_A_STRETCH
from tests.site import gated

SLEEP = ["sleep", "600"]


def ended(site, command, **options):
    return site.client.wait(site.submit(command, **options))["id"]


def test_the_plain_layout_cuts_what_is_too_wide(site, slurm):
    job = ended(site, ["sh", "-c", "exit 3"], name="a-rather-long-name", cpu=2)

    assert slurm(f"sacct -j {job}") == [
        "JobID           JobName  Partition    Account  AllocCPUS      State ExitCode ",
        "------------ ---------- ---------- ---------- ---------- ---------- -------- ",
        f"{job:<12} a-rather-+    default                     2     FAILED      3:0 ",
        f"{job + '.batch':<12}      batch                                2     FAILED      3:0 ",
    ]
    assert slurm(f"sacct -X -j {job} -o jobn%-20,stat%3") == [
        "JobName              Sta ",
        "-------------------- --- ",
        "a-rather-long-name   FA+ ",
    ]
    assert slurm(f"sacct -p -j {job}.batch -o JobName -o State --delimiter ';'") == ["JobName;State;", "batch;FAILED;"]


def test_each_end_has_slurms_state_and_exit_code(site, slurm):
    cancelled = site.submit(gated("cancelled"))
    site.started("cancelled")
    jobs = [
        site.client.wait(site.client.cancel(cancelled)["id"])["id"],
        ended(site, ["true"]),
        ended(site, ["sh", "-c", "kill -9 $$"]),
        ended(site, SLEEP, time_limit="0.5s"),
        ended(site, ["tail", "/dev/zero"], memory="16Mi"),
    ]

    assert slurm(f"sacct -nP -o State,ExitCode -j {','.join(jobs)}") == [
        *("CANCELLED|0:0", "CANCELLED|0:15"),
        *("COMPLETED|0:0", "COMPLETED|0:0"),
        *("FAILED|0:9", "CANCELLED|0:9"),
        *("TIMEOUT|0:0", "CANCELLED|0:15"),
        *("OUT_OF_MEMORY|0:125", "OUT_OF_MEMORY|0:125"),
    ]


def test_submitit_learns_the_state_of_every_task(site, slurm, node):
    plain = ended(site, ["true"])
    array = site.submit(["sh", "-c", "[ $DIBS_TASK_ID = 0 ] || sleep 600"], array="0-9%1")
    site.reaches(f"{array}_1", "running")

    assert slurm(f"sacct -o JobID,State,NodeList --parsable2 -j {array} -j {plain} -j 999999") == [
        "JobID|State|NodeList",
        *(f"{plain}{step}|COMPLETED|{node}" for step in ("", ".batch")),
        *(f"{array}_0{step}|COMPLETED|{node}" for step in ("", ".batch")),
        *(f"{array}_1{step}|RUNNING|{node}" for step in ("", ".batch")),
        f"{array}_[2-9%1]|PENDING|None assigned",
    ]
    number = ids.numeric(f"{array}_0")
    assert slurm(f"sacct -nXP -o JobID,JobIDRaw -j {number}") == [f"{array}_0|{number}"]


def test_tasks_that_were_cancelled_together_before_they_ran_share_a_line(site, slurm):
    array = site.submit(SLEEP, array="1-6", suspended=True)
    slurm(f"scancel {array}_[1-3,5]")
    slurm(f"scancel {array}_6")

    assert slurm(f"sacct -nP -o JobID,State -j {array}") == [
        f"{array}_[1-3,5]|CANCELLED",
        f"{array}_[4]|PENDING",
        f"{array}_6|CANCELLED",
    ]


def test_a_task_is_found_beyond_the_first_stretch_that_the_server_reads(fresh):
    array = fresh.start().submit(SLEEP, array=f"0-{ROWS_IN_A_STRETCH}", suspended=True)
    fresh.client.cancel(array)
    last = f"{array}_{ROWS_IN_A_STRETCH}"

    assert fresh.dibs("sacct", "-nP", "-o", "JobID", "-j", last).stdout == f"{last}\n"


def test_what_was_asked_for_and_what_was_used(site, slurm, me):
    hog = ["sh", "-c", "head -c 40M /dev/zero | tail >/dev/null; sleep 0.1"]
    job = site.client.wait(site.submit(hog, cpu=2, memory="1536M", gpu=1, time_limit="90m"))
    fields = "User,ReqMem,AllocTRES,Timelimit,TimelimitRaw,Submit,Start,End,MaxRSS,TotalCPU"

    whole, step = (line.split("|") for line in slurm(f"sacct -nP -j {job['id']} -o {fields} --units=M"))

    assert whole[:5] == [me, "1536M", "billing=2,cpu=2,gres/gpu=1,mem=1536M,node=1", "01:30:00", "90"]
    assert whole[5:9] == [*(format_moment(job[name]) for name in ("submitted", "started", "finished")), ""]
    assert step[:5] == ["", "", "cpu=2,gres/gpu=1,mem=1536M,node=1", "", ""]
    assert abs(float(step[8].removesuffix("M")) - job["peak_memory"] / 2**20) < 0.01
    assert abs(float(re.fullmatch(r"00:([0-9:.]+)", step[9])[1].removeprefix("00:")) - job["cpu_time"]) < 0.002


def test_the_period_and_the_states_choose_jobs(site, slurm, request):
    name = request.node.name[:30]
    done, failed = ended(site, ["true"], name=name), ended(site, ["false"], name=name)
    running, held = site.submit(SLEEP, name=name), site.submit(SLEEP, name=name, suspended=True)

    def jobs(options):
        return slurm(f"sacct -nXP -o JobID --name {name} {options}")

    assert jobs("-S now-1hour") == jobs("-a -S 2020-01-01 -E now+1day") == [done, failed, running, held]
    assert jobs("-S now+1hour") == jobs("-s R,pd") == [running, held]
    assert jobs("-S now-2hours -E now-1hour") == jobs("-S now-1hour -u nobody") == jobs("-s CD") == []
    assert jobs("-S now-1hour -E now -s F,CA") == [failed]
    assert jobs("-S now-1hour -E now -s running") == [done, failed, running]


def test_the_simulator_replays_what_sacct_prints(site, slurm):
    array = ended(site, ["sleep", "1"], array="1-2", cpu=2, time_limit="5m")
    fields = "JobID,User,Submit,Eligible,Start,End,Elapsed,Timelimit,State,AllocTRES,NodeList,JobName"
    (site.work / "jobs.txt").write_text("\n".join(slurm(f"sacct -a -D -P -j {array} -o {fields}")))

    results = json.loads(site.dibs("simulate", "jobs.txt", "--json").stdout)

    assert [(job["state"], job["resources"]["cpu"], job["time_limit"]) for job in results["jobs"]] == [
        ("succeeded", 2, 300)
    ] * 2
