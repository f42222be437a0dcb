"""srun, inside a job and outside, against a real server."""

import shlex
import signal
import sys

from tests.integrations.slurm.batches import output_of, sbatch
from tests.site import gated, until


def test_each_task_gets_its_own_gpu_and_its_share_of_the_threads(site):
    show = "echo $CUDA_VISIBLE_DEVICES $OMP_NUM_THREADS"
    job = sbatch(site, f"{show}; srun -l sh -c '{show}' | sort", "-n2", "-c2", "--gpus-per-task=1")
    assert output_of(site, job) == ["0,1 4", "0: 0 2", "1: 1 2"]


def test_steps_wait_for_the_gpus_that_others_hold(site):
    steps = [shlex.join(gated(name, then=f"echo {name} $CUDA_VISIBLE_DEVICES")) for name in "abc"]
    text = f"""
        srun -n1 -G1 {steps[0]} &
        until [ -e a.started ]; do sleep 0.02; done
        srun -n1 -G1 {steps[1]} &
        until [ -e b.started ]; do sleep 0.02; done
        srun -n1 -G1 {steps[2]} &
        srun -n1 -G1 --immediate true 2>busy
        srun -n1 -G2 --overlap touch overlapped
        wait"""
    job = sbatch(site, text, "-n4", "-G2")
    until((site.work / "overlapped").exists, "the step that shares")
    assert "Other steps are using" in site.lines("busy")[0]
    assert site.lines("c.started") == []
    site.release("c")
    site.release("b")
    until(lambda: len(site.lines(f"slurm-{job}.out")) == 2, "the third step")
    site.release("a")
    assert output_of(site, job) == ["b 1", "c 1", "a 0"]


def test_a_step_may_not_have_more_than_its_job(site):
    job = sbatch(site, "srun -n3 true; srun -G1 true; srun -N2 true; srun -w n9 true; srun -n3 -O echo fine", "-n2")
    lines = output_of(site, job)
    assert [line.partition(f"job {job}. ")[2].partition(",")[0] for line in lines[:4]] == [
        "It needs 3 CPUs on a node",
        "It needs 1 GPUs on a node",
        "It wants 2 of the job's nodes",
        "n9 is not among the job's nodes",
    ]
    assert lines[4:] == ["fine"] * 3


def test_one_bad_exit_can_end_the_rest_and_a_signal_to_srun_reaches_its_tasks(site):
    text = """
        srun -K sh -c '[ $SLURM_PROCID = 0 ] && exit 3; exec sleep 60' 2>/dev/null; echo $?
        srun -n1 sh -c 'trap "exit 9" TERM; touch listening; while sleep 0.02; do :; done' 2>/dev/null &
        until [ -e listening ]; do sleep 0.02; done
        kill $!; wait $!; echo $?"""
    assert output_of(site, sbatch(site, text, "-n2")) == ["137", "9"]


def test_outside_a_job_it_is_one_on_our_streams(site):
    (site.work / "input").write_text("hello\n")
    with (site.work / "input").open() as source:
        task = "cat; echo $SLURM_PROCID/$SLURM_NTASKS; echo trouble >&2; exit $((SLURM_PROCID * 5))"
        ran = site.dibs("srun", "-n2", "--mem=100", "-l", "sh", "-c", task, stdin=source, status=5)
    assert sorted(ran.stdout.splitlines()) == ["0: 0/2", "0: hello", "1: 1/2"]
    assert {"0: trouble", "1: trouble"} < set(ran.stderr.splitlines())
    (job,) = site.client.jobs(all=True, limit=1)
    assert (job["name"], job["resources"]["cpu"], job["exit_code"]) == ("sh", 2, 5)


def test_interrupting_it_cancels_the_job(site):
    process = site.spawn("srun", *gated("task"))
    site.started("task")
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert (process.returncode, site.client.jobs(all=True, limit=1)[0]["state"]) == (130, "cancelled")


def test_what_it_cannot_do_is_refused_by_name(site):
    assert "--mpi=pmix is not supported" in site.refusal("srun", "--mpi=pmix", "true")
    assert "--nodelist is supported only inside a job" in site.refusal("srun", "-w", "n1", "true")
    assert "needs a terminal" in site.refusal("srun", "--pty", "bash")


def test_pty_gives_a_shell_in_which_srun_starts_steps(site, terminal):
    shell = ("srun", "--pty", "-n2", "--mem=200", "bash", "--norc", "--noprofile")
    terminal.start(site.spawn, *shell, env={"PS1": "ready$ ", "HISTFILE": ""}).expect(r"ready\$ ")
    terminal.type("echo $(stty size) $SLURM_CPUS_ON_NODE $(srun printenv SLURM_STEP_ID); exit 4\r")
    terminal.expect("24 80 2 1 1")
    assert terminal.status() == 4


def test_the_servers_advice_names_slurms_flags(site):
    greedy = (sys.executable, "-c", "import time; held = b'x' * 2**28; time.sleep(60)")
    assert "Ask for more with --mem.\n" in site.dibs("srun", "--mem=100", *greedy, status=137).stderr
