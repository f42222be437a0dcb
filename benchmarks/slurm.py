"""How soon sbatch accepts a large array, and squeue answers about one job. See docs/performance.md."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from one_machine import DIBS, command_ms, report

from dibs import Client

TASKS = 5000
ROUNDS = 5
SCRIPT = f"#!/bin/sh\n#SBATCH --array=1-{TASKS}\n#SBATCH --output=/dev/null\nsleep 600\n"


def output_of(*words: str) -> str:
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout.strip()


def accepting_ms(client: Client, *sbatch: str) -> float:
    """On an idle server, so the time includes starting the first tasks."""
    start = time.perf_counter()
    array = output_of(*sbatch, "--parsable", "array.sh")
    took = time.perf_counter() - start
    assert client.cancel(array)["array"]["tasks"] == TASKS
    client.wait(array)
    return 1000 * took


def measure(client: Client, folder: Path) -> None:
    def ways(name: str) -> dict[str, tuple[str, ...]]:
        return {f"dibs {name}": (DIBS, name), f"{name}, linked": (str(folder / name),)}

    for way, sbatch in ways("sbatch").items():
        median = statistics.median(accepting_ms(client, *sbatch) for _ in range(ROUNDS))
        report(f"{way}: an array of {TASKS} tasks", f"{median:.0f} ms", "target 1000 ms")
    jobs = {
        "a job": output_of(DIBS, "sbatch", "--parsable", "--wrap", "sleep 600"),
        "that array": output_of(DIBS, "sbatch", "--parsable", "array.sh"),
    }
    beside = f"bare Python {command_ms(sys.executable, '-c', 'pass'):.0f} ms; target 150 ms"
    for way, squeue in ways("squeue").items():
        for what, job in jobs.items():
            assert output_of(*squeue, "-h", "-j", job)
            report(f"{way}: -j of {what}", f"{command_ms(*squeue, '-j', job):.0f} ms", beside)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="dibs-bench-") as folder:
        os.environ.update(DIBS_HOME=f"{folder}/home", DIBS_URL="")
        os.chdir(folder)
        Path("array.sh").write_text(SCRIPT)
        output_of(DIBS, "slurm", "link", "bin")
        output_of(DIBS, "server", "start")
        try:
            with Client() as client:
                measure(client, Path(folder, "bin"))
        finally:
            output_of(DIBS, "scancel", "--me")
            output_of(DIBS, "server", "stop")


if __name__ == "__main__":
    main()
