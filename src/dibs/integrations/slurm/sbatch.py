"""sbatch: submits a script."""

import os
import shutil
import sys
from pathlib import Path

from dibs.client import Client
from dibs.client.calls import Json
from dibs.client.jobs import exit_status
from dibs.integrations.slurm.batch import prologue
from dibs.integrations.slurm.batch.flags import SBATCH, from_variables, merged
from dibs.integrations.slurm.batch.reporting import tell_rehearsal, warn
from dibs.integrations.slurm.batch.script import LARGEST_SCRIPT, Script, header_of, script_from, wrapping
from dibs.integrations.slurm.batch.terms import request_for
from dibs.integrations.slurm.options import Parsed, invalid


def main(arguments: list[str]) -> int:
    typed = SBATCH.parse(arguments, until_first_word=True)
    script, name = _script(typed)
    header = header_of(script)
    warn("sbatch", header.warnings)
    if header.errors:
        raise invalid("\n".join(header.errors))
    given = merged(header.options, from_variables(os.environ), typed.options)
    given["output"] = given.get("output") or ("slurm-%A_%a.out" if given.get("array") else "slurm-%j.out")
    shown = [f"--{option}={given[option]}" for option in ("output", "error", "wrap") if given.get(option)]

    client = Client()
    request = request_for(client, given, given.get("job-name") or name)
    launch = prologue.for_script(given, request, script, [*shown, *typed.words[:1]], typed.words[1:])
    warn("sbatch", request.warnings)
    options = request.options | {"environment": launch.environment}
    if "test-only" in given:
        tell_rehearsal("sbatch", client.dry_run(launch.command, **options))
        return 0
    job = client.submit(launch.command, **options)
    warn("sbatch", [*job["notices"], *([job["reason"]["message"]] if job["state"] == "cancelled" else [])])
    if "parsable" in given:
        print(job["id"], flush=True)
    elif "quiet" not in given:
        print(f"Submitted batch job {job['id']}", flush=True)
    return _status_of(client, client.wait(job["id"])) if "wait" in given else 0


def _script(typed: Parsed) -> tuple[Script, str]:
    """With the name that the job has unless it is given one."""
    if (command := typed.last("wrap")) is not None:
        if typed.words:
            raise invalid(f"--wrap takes no script or arguments, but {typed.words[0]!r} follows. Quote the command.")
        return wrapping(command), "wrap"
    if not typed.words:
        return script_from(sys.stdin.buffer.read(LARGEST_SCRIPT + 1), "The input"), "sbatch"
    name = typed.words[0]
    with Path(name if os.path.lexists(name) else shutil.which(name, os.R_OK) or name).open("rb") as file:
        return script_from(file.read(LARGEST_SCRIPT + 1), name), Path(name).name


def _status_of(client: Client, job: Json) -> int:
    """Of an array, the highest."""
    tasks = client.tasks(job["id"]) if job["array"] else [job]
    return max(map(exit_status, tasks))
