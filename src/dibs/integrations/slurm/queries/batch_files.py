"""The script and the output files of a job, which sbatch leaves in its command for whoever looks."""

import shlex
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from dibs.integrations.slurm.batch.patterns import for_a_task
from dibs.integrations.slurm.queries.rows import Row


class Files(NamedTuple):
    """All are None in someone else's job. One that sbatch did not make has only its command."""

    command: str | None = None
    output: str | None = None
    errors: str | None = None


def files_of(row: Row) -> Files:
    command, directory = row.job["command"] or [], row.job["directory"]
    if command[3:4] != ["sbatch"] or "DIBS_SLURM_PROLOGUE" not in command[2]:
        return Files(shlex.join(command) or None)
    flags = list(takewhile(lambda word: word.startswith(("--output=", "--error=", "--wrap=")), command[4:]))
    given, words = dict(flag[2:].split("=", 1) for flag in flags), command[4 + len(flags) :]
    patterns = given.get("output", "none"), given.get("error") or given.get("output", "none")
    output, errors = (str(Path(directory, for_a_task(each, _variables(row)))) for each in patterns)
    return Files(" ".join([str(Path(directory, words[0])), *words[1:]]) if words else None, output, errors)


def _variables(row: Row) -> dict[str, str]:
    return {
        "SLURM_JOB_ID": str(row.raw_id),
        "SLURM_ARRAY_JOB_ID": str(row.number),
        **({"SLURM_ARRAY_TASK_ID": str(row.tasks[0])} if row.tasks and not row.folded else {}),
        "SLURM_JOB_NAME": row.job["name"],
        "SLURM_JOB_USER": row.job["user"],
        "SLURMD_NODENAME": row.nodes[0] if row.nodes else "%N",
        "SLURM_STEP_ID": "batch",
        "SLURM_NODEID": "0",
        "SLURM_PROCID": "0",
    }
