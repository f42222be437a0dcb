"""The same scripts on real Slurm and on Dibs leave the same files, but for ids and the names of nodes."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.site import DIBS, PATIENCE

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
