"""The same scripts on real Slurm and on Dibs leave the same files, and the same questions get the same answers."""

import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.site import DIBS, PATIENCE, POLICY

SLURM_UP = Path(__file__).parents[1] / "clusters/scripts/slurm-up"
VARIABLES = (
    "ARRAY_.*|CPUS_.*|GTIDS|JOBID|JOB_(ACCOUNT|CPUS_PER_NODE|NAME|NUM_NODES|UID|USER)|LOCALID|MEM_.*|NNODES|NODEID"
    "|NPROCS|NTASKS.*|PROCID|STEP_?ID|STEP_NUM.*|.*TASKS_PER_NODE"
)
SHOW = f"env | grep -E '^SLURM_({VARIABLES})=' | sort"

SCRIPTS = {
    "directives": (
        ["--job-name=typed", "job.sh", "an argument", "-x"],
        f"""#!/bin/bash -u
#SBATCH -J written -A "lab #1" --ntasks-per-node=2 -N1  # -n 3
##SBATCH -c 4

#SBATCH -c2 --mem 1G#0
#SBATCH --export=ALL,COLOUR=red -D inner
{SHOW}
#SBATCH --mem=2G
echo "$ENVIRONMENT $COLOUR $# $1 ${{PWD#$SLURM_SUBMIT_DIR}} $(basename "$0")"; cat; echo oh >&2
exit 3
""",
    ),
    "array": (
        ["job.sh"],
        f"""#!/bin/sh
#SBATCH --array=1-5:2%2 --mem-per-cpu=64 -i job.sh
#SBATCH -o %x-%u-%A-%3a-%n-%t-%s-%%-%z.out -e kept --open-mode=append
{SHOW} | grep -v JOBID; head -1; echo failing >&2
exit $((SLURM_ARRAY_TASK_ID % 5))
""",
    ),
    "steps": (
        ["job.sh"],
        f"""#!/bin/bash
#SBATCH -n 3 --mem=300 -e /dev/null
srun -o %J-%t.out sh -c "{SHOW}"
srun -n2 --label sh -c 'echo $SLURM_PROCID of $SLURM_NTASKS in $SLURM_STEP_ID; exit $((2 - SLURM_PROCID))' | sort
echo "${{PIPESTATUS[0]}}"
srun -n1 sh -c 'kill -KILL $$'; echo $?
srun -n1 no-such-program; echo $?
srun -n4 true; echo $?
echo piped | srun -n1 -D inner --export=ALL,SHADE=pale sh -c 'cat; echo $SHADE $COLOUR >colour'
greet() {{ echo hello; }}; export -f greet; srun -n1 bash -c greet
""",
    ),
    "wrap": (["--mem=50", "--export=NONE", "-o", "kept", "--wrap", "echo $SLURM_JOB_NAME ${COLOUR-unset}"], ""),
}

# {0} is a job, {1} one that depends on it, and {2} an array.
CONVERSATION = [
    "squeue -j {0},{1},{2} -S i",
    "squeue -j {0},{1} -S -i -o '%j|%.9l|%3l|%C %D %m %t %T %r %R %E %B %K %L %M %N %u %Z'",
    "squeue -j {0} -O name:5,state:.10,username:|,tres-alloc:40,StdOut:",
    "scancel {2}_[3-5] {2}_20",
    "squeue -h -j {2} -t PD -o '%i %K'",
    "squeue -h -j {2}_7,{2}_9 -o %i",
    "squeue -h -r -j {2} -t PD -S i -o %i",
    "scontrol update JobId={0} TimeLimit=+30",
    "squeue -h -j {0} -o %l",
    "scontrol requeue {0}",
    "scontrol suspend {0}",
    "scancel {1} {0} 999999",
    "squeue -h -j {0}",
    "squeue -h -j {0} -t all -o '%t %T %R'",
    "scancel -s USR1 999999",
    "scancel",
    "squeue -j 999999",
    "scontrol show job 999999",
    "scontrol show hostnames a[08-10],b",
    "scontrol show hostlist a1,a2,a4,b",
    "sinfo -o '%9P %.5a %.10l %.6t'",
    "sinfo -R",
    "scancel {2}",
]


@pytest.fixture(scope="module")
def slurm():
    folder = tempfile.mkdtemp(prefix="slurm-")  # Short, since it holds sockets.
    Path(folder).chmod(0o755)
    try:
        subprocess.run([SLURM_UP, "up", folder], check=True)
        yield f"{folder}/run"
    finally:
        subprocess.run([SLURM_UP, "down", folder], check=True)
        shutil.rmtree(folder)


def start(program, folder, arguments, script, environment):
    (folder / "inner").mkdir(parents=True)
    (folder / "job.sh").write_text(script)
    (folder / "kept").write_text("from before\n")
    command = [program, "sbatch", "--wait", *arguments]
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)


def outcome(process, folder):
    said, _ = process.communicate(timeout=PATIENCE)
    job = re.fullmatch(r"Submitted batch job (\d+)\n", said)[1]
    files = {
        re.sub(rf"(?<![^-]){job}\b", "ID", str(path.relative_to(folder)), count=1): path.read_text()
        for path in folder.rglob("*")
        if path.is_file()
    }
    return process.returncode, {name: re.sub(rf"(JOB_?ID)={job}\n", r"\1=ID\n", text) for name, text in files.items()}


def test_scripts_see_and_write_what_they_do_on_slurm(site, slurm):
    """One test, so that one process starts Slurm, and all its waits overlap."""
    environment = site.environment | {"COLOUR": "green"}
    started = {}
    for name, (arguments, script) in SCRIPTS.items():
        for system, program in (("slurm", slurm), ("dibs", DIBS)):
            folder = site.work / system / name
            started[system, name] = start(program, folder, arguments, script, environment), folder
    found = {key: outcome(*each) for key, each in started.items()}

    assert [found["slurm", name][0] for name in SCRIPTS] == [3, 3, 0, 0]
    for name in SCRIPTS:
        assert found["dibs", name] == found["slurm", name], name


def conversation(program, site):
    def say(line):
        words = [program, *shlex.split(line)]
        said = subprocess.run(words, cwd=site.work, env=site.environment, capture_output=True, text=True, check=False)
        return said.returncode, said.stdout, said.stderr

    def submit(options):
        return say(f"sbatch --parsable --wrap true -o out -N1 --mem 1536M {options}")[1].strip()

    held = submit("-H -J a-rather-long-name -c2 -t 1-2")
    jobs = held, submit(f"-d afterok:{held}"), submit("-H -a 1-20%4")
    an_id = re.compile(rf" *(?<![-%:,\[_\w])(?:{'|'.join(jobs)})(?=[_(]|$| +main)|(?<=afterok:)\d+", re.MULTILINE)
    for line in CONVERSATION:
        status, *texts = say(line.format(*jobs))
        yield line, status, [an_id.sub("ID", text) for text in texts]


def test_questions_get_slurms_answers(site, slurm):
    node = site.client.nodes()[0]["name"]
    site.client.apply_policy(f"{POLICY}\npools: {{main: {{nodes: [{node}]}}}}\nrules: [{{for: everyone, pool: main}}]")

    for ours, theirs in zip(conversation(DIBS, site), conversation(slurm, site), strict=True):
        assert ours == theirs
