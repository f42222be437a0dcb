"""sbatch, against a real server."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integrations.slurm.batches import output_of, sbatch
from tests.site import DIBS, PATIENCE, POLICY, gated, until

GIB = 2**30
EXAMPLE = Path(__file__).parents[3] / "examples" / "primes.sbatch"
TIME_TO_STOP = "scheduling: {grace: 30s}"  # For jobs that have something to write as they stop.


def held(site, *flags):
    return site.client.job(site.dibs("sbatch", "--parsable", "--hold", "--wrap=true", *flags).stdout.strip())


def test_the_example_counts_primes(site):
    job = site.dibs("sbatch", "--wait", "--array=1,2", EXAMPLE).stdout.removeprefix("Submitted batch job ").strip()
    assert site.lines(f"primes/{job}_1.out") == ["9592 primes from 1 to 100000"]
    assert site.lines(f"primes/{job}_2.out") == ["8392 primes from 100001 to 200000"]
    assert site.output(f"{job}_2") == f"sbatch: The job's output: {site.work}/primes/{job}_2.out\n"
    assert f"sbatch --output=primes/%A_%a.out {EXAMPLE}\n" in site.dibs("show", job).stdout


def test_directives_become_the_jobs_terms_and_the_idle_ones_share_a_warning(site):
    (site.work / "job.sh").write_text(
        "#!/bin/sh\n#SBATCH -J fit -p gpu --gres=gpu:t4:2 -c 3 --mem=1500 -t 1-02:03:04 --nice=5 --requeue -H\n"
        "#SBATCH --mail-type=END\n#SBATCH --mail-type=FAIL --mail-user=ada@example.org -A lab\ntrue\n"
    )
    submitted = site.dibs("sbatch", "job.sh")
    assert submitted.stderr.splitlines() == [
        "sbatch: warning: --mail-type, --mail-user and --account have no effect in Dibs.",
        "sbatch: warning: There is no partition gpu. It runs in the only one, default.",
    ]
    job = site.client.job(submitted.stdout.split()[-1])
    assert job["resources"] == {"cpu": 3, "memory": 1500 * 2**20, "gpu": 2}
    terms = [job[key] for key in ("name", "gpu_model", "time_limit", "priority", "preempt", "state")]
    assert terms == ["fit", "t4", 26 * 3600 + 4 * 60, "low", "requeue", "suspended"]


def test_with_no_memory_it_gets_its_cpus_share_unless_the_policy_has_a_default(site):
    assert held(site, "-c2")["resources"]["memory"] == 4 * GIB
    assert held(site, "--exclusive")["resources"] == {"cpu": 4, "memory": 8 * GIB, "gpu": 0}
    site.client.apply_policy(f"{POLICY}\nrules: [{{default: {{memory: 1Gi}}, max: {{memory: 3Gi}}}}]")
    assert held(site, "-c2")["resources"]["memory"] == GIB
    assert held(site, "--mem=0")["resources"]["memory"] == 3 * GIB


def test_what_it_did_not_ask_for_stays_within_the_policy(site):
    site.client.apply_policy(f"{POLICY}\nrules: [{{max: {{memory: 3Gi}}}}]")
    assert held(site, "-c2")["resources"]["memory"] == 3 * GIB
    site.client.apply_policy(f"{POLICY}\nrules: [{{may_override: false, preempt: requeue}}]")
    assert held(site)["resources"]["memory"] == GIB // 2
    assert "--no-requeue is not permitted" in site.refusal("sbatch", "--no-requeue", "--wrap=true")


def test_where_there_are_pools_a_partition_must_be_one(site):
    site.client.apply_policy(f"{POLICY}\npools: {{short: {{min_nodes: 1}}, long: {{min_nodes: 1}}}}")
    assert held(site, "-p", "long,short")["pools"] == ["long", "short"]
    assert "no pool called shrt. Did you mean 'short'?" in site.refusal("sbatch", "-p", "shrt", "--wrap=true")


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["missing.sh"], "missing.sh: No such file"),
        (["--wrap=echo", "hello"], "Quote the command"),
        (["--wrap=true", "-d", "aftercorr:1"], "--dependency=aftercorr is not supported"),
        (["--wrap=true", "-d", "afterok:"], "lacks a job id"),
        (["--wrap=true", "-d", "afterokay:1"], "Did you mean 'afterok'?"),
        (["--wrap=true", "-a", "5-1"], "--array: '5-1' is not an array"),
        (["--wrap=true", "--signal=USR3@5"], "--signal: 'USR3' is not a signal"),
        (["--wrap=true", "--mem=2"], "2M of memory is too little. A bare number means megabytes"),
        (["--wrap=true", "-N2"], "It needs 2 nodes at once"),
    ],
)
def test_a_refusal_submits_nothing(site, flags, why):
    assert why in site.refusal("sbatch", *flags)
    assert site.client.jobs() == []


def test_test_only_submits_nothing_and_begin_keeps_a_job_waiting(site):
    before = site.client.jobs(all=True, limit=1)
    assert "using 2 processors on nodes" in site.dibs("sbatch", "--test-only", "-c2", "--wrap=true").stderr
    assert site.client.jobs(all=True, limit=1) == before
    job = site.client.job(sbatch(site, "true", "--begin=now+1hour"))
    assert (job["state"], job["attempts"]) == ("pending", 0)


def test_the_script_is_kept_as_submitted_and_its_words_stay_words(site):
    padding = "# " + "é" * 100_000  # More than one variable holds.
    text = f"#!{sys.executable} -u\n{padding}\nimport os, sys\nprint(sys.argv[1:], os.environ['SLURM_JOB_NAME'])\n"
    job = sbatch(site, text, "--hold", "-J", "$(touch x)'", "-o", "%x; y", arguments=["a b", "$HOME", "--help", ""])
    (site.work / "job.sh").write_text("#!/bin/sh\nexit 1\n")
    site.client.resume(job)
    assert site.client.wait(job)["state"] == "succeeded"
    assert site.lines("$(touch x)'; y") == ["['a b', '$HOME', '--help', ''] $(touch x)'"]
    assert len(list(site.work.iterdir())) == 2


def test_a_login_shell_keeps_our_srun_its_line_numbers_and_exported_functions(site):
    (site.work / ".bash_profile").write_text("PATH=/usr/bin:/bin\n")
    text = "#!/bin/bash -l\n#SBATCH -n1\nsrun bash -c 'module step'\nmodule line $LINENO\n"
    variables = {"HOME": str(site.work), "BASH_FUNC_module%%": '() { echo "module $*"; }'}
    assert output_of(site, sbatch(site, text, env=variables))[-2:] == ["module step", "module line 4"]


def test_a_file_that_cannot_be_opened_fails_the_job_and_its_log_says_why(site):
    (site.work / "logs").touch()
    for flag, why in (
        ("--output=logs/out", f"cannot be written to {site.work}/logs/out"),
        ("-iabsent", "input absent"),
    ):
        job = sbatch(site, "touch ran", "--wait", flag, status=1)
        assert why in site.output(job)
    assert not (site.work / "ran").exists()


def test_a_job_that_starts_over_appends_and_knows_it(site):
    job = sbatch(site, "echo try ${SLURM_RESTART_COUNT-first}; srun -o step echo in step")
    output_of(site, job)
    site.client.retry(job)
    assert (output_of(site, job), site.lines("step")) == (["try first", "try 1"], ["in step"] * 2)


def test_dependencies_wait_for_the_outcome_that_they_name(site):
    first = sbatch(site, shlex.join(gated("first", then="exit 3")), "-J", "chain")
    on_success, on_failure = (sbatch(site, "true", "-d", f"{kind}:{first}") for kind in ("afterok", "afternotok"))
    on_any, next_in_chain = sbatch(site, "true", "-d", first), sbatch(site, "true", "-dsingleton", "-Jchain")
    waiters = [on_success, on_failure, on_any, next_in_chain]
    assert {site.state(job) for job in waiters} == {"pending"}
    site.release("first")
    assert [site.client.wait(job)["state"] for job in waiters] == ["cancelled", *["succeeded"] * 3]


def test_a_job_submitted_from_another_has_only_its_own_variables(site):
    inner = "echo $SLURM_JOB_NAME ${SLURM_NTASKS-no} ${SLURM_ARRAY_TASK_ID-no} ${SLURM_STEP_ID-no} $OMP_NUM_THREADS"
    sbatch(site, f"srun -n1 sbatch -W -o inner --mem=50 --wrap '{inner}'", "-W", "-n2", "-a7", "--export=NONE")
    assert site.lines("inner") == ["wrap no no no 1"]


def test_the_file_for_errors_says_that_a_job_was_stopped_but_not_that_it_ended_itself(site):
    site.client.apply_policy(TIME_TO_STOP)
    cancelled = sbatch(site, "echo up; sleep 60", "-t5", "-e", "errors")
    assert output_of(site, sbatch(site, "trap '' TERM; kill 0; sleep 0.2")) == []
    until(lambda: site.lines(f"slurm-{cancelled}.out"), "the script")
    site.client.cancel(cancelled)
    site.client.wait(cancelled)
    assert re.fullmatch(rf".* JOB {cancelled} ON \S+ CANCELLED AT [-0-9]+T[0-9:]+ \*\*\*", *site.lines("errors"))

    site.client.apply_policy(f"{TIME_TO_STOP}\nrules: [{{default: {{time_limit: 3s}}}}]")
    late = sbatch(site, "sleep 60", "--wait", status=143)
    assert site.lines(f"slurm-{late}.out")[0].endswith(" DUE TO TIME LIMIT ***")


def test_a_jobs_folder_is_private_and_is_removed_by_a_later_job(site):
    folder, mode = output_of(site, sbatch(site, 'dirname "$0"; stat -c %a "${0%/*}"'))
    assert mode == "700"
    assert output_of(site, sbatch(site, f"test -e {folder}/slurm_script || echo gone")) == ["gone"]


def test_the_signal_before_the_time_limit_goes_to_the_script_or_else_to_its_tasks(site):
    listen = "trap 'echo $0 warned; exit' USR2; while sleep 0.05; do :; done"
    to_script = sbatch(site, listen.replace("$0", "script"), "-t1", "--signal=B:USR2@57")
    to_tasks = sbatch(site, f"srun sh -c {shlex.quote(listen)} task; echo unharmed", "-t1", "--signal=USR2@52")
    assert output_of(site, to_script) == ["script warned"]
    assert output_of(site, to_tasks) == ["task warned", "unharmed"]


def submit_as_a_tool(site, text, *flags):
    process = subprocess.run(
        [DIBS, "sbatch", *flags], input=text, capture_output=True, text=True, env=site.environment, timeout=PATIENCE
    )
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout


def test_a_script_like_nextflows_is_taken_in_silence(site):
    text = f"""#!/bin/bash
#SBATCH -J nf-align_(1)
#SBATCH -o {site.work}/.command.log
#SBATCH --no-requeue
#SBATCH --signal B:USR2@30
#SBATCH -c 2
#SBATCH -t 01:00:00
#SBATCH --mem 1024M
NXF_CHDIR={site.work}
### ---
set -e
set -u
(echo "$SLURM_JOB_NAME") &
wait
"""
    job = submit_as_a_tool(site, text).removeprefix("Submitted batch job ").strip()
    assert (site.client.wait(job)["state"], site.lines(".command.log")) == ("succeeded", ["nf-align_(1)"])


def test_a_script_like_batchspawners_gets_only_its_variables_and_stops_gracefully(site):
    site.client.apply_policy(TIME_TO_STOP)
    server = "trap 'echo stopping; exit 0' TERM; "
    server += "echo up $HUB_TOKEN ${DIBS_HOME+home} ${PYTEST_VERSION-}; sleep 60 & wait"
    text = f"""#!/bin/bash
#SBATCH --output={site.work}/hub_%j.log
#SBATCH --chdir={site.work}
#SBATCH --export=PATH,HUB_TOKEN=t0
#SBATCH --get-user-env=L
set -euo pipefail
trap 'echo SIGTERM received' TERM
srun sh -c {shlex.quote(server)}
echo ended gracefully
"""
    job = submit_as_a_tool(site, text, "--parsable").strip()
    until(lambda: site.lines(f"hub_{job}.log"), "the server")
    site.client.cancel(job)
    site.client.wait(job)
    own = [line for line in site.lines(f"hub_{job}.log") if "CANCELLED AT" not in line]
    assert own == ["up t0 home", "stopping", "SIGTERM received", "ended gracefully"]
