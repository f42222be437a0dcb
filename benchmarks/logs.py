"""What a job that prints a great deal costs, and what reading its log does. See docs/performance.md."""

import os
import subprocess
import tempfile
from pathlib import Path

from markdown import print_heads, print_row
from one_machine import DIBS, MB, memory_mb

from dibs import Client

# What it prints, its script, and logs.max_size.
FLOODS = [
    ("64Mi of lines", "yes 'epoch 1, step 100: loss 0.25' | head -c 64M", "64Mi"),
    ("640Mi of lines", "yes 'epoch 1, step 100: loss 0.25' | head -c 640M", "64Mi"),
    ("640Mi in one line", "tr '\\0' x </dev/zero | head -c 640M", "64Mi"),
    ("640Mi in one line", "tr '\\0' x </dev/zero | head -c 640M", "640Mi"),
]
READINGS = [["logs"], ["logs", "--tail", "10"], ["logs", "--json"]]


def cost_of(*words: str) -> str:
    quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    _, status, usage = os.wait4(os.posix_spawn(DIBS, [DIBS, *words], os.environ, file_actions=quiet), 0)
    if status:
        raise SystemExit(f"dibs {' '.join(words)} failed.")
    return f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss * 1024 / MB:.0f} MB"


def measure(client: Client, home: Path) -> None:
    readings = (f"`dibs {' '.join(words)}`" for words in READINGS)
    print_heads("Printed", "`logs.max_size`", "On disk", *readings, "Server and launcher afterwards")
    for printed, script, cap in FLOODS:
        client.apply_policy(f"logs: {{max_size: {cap}}}")
        job = client.wait(client.submit(["sh", "-c", script]), check=True).id
        kept = sum(path.stat().st_size for path in (home / "spool/jobs" / job).glob("log.*"))
        costs = [cost_of(*words, job) for words in READINGS]
        print_row([printed, cap, f"{kept >> 20}Mi", *costs, f"{memory_mb(client):.0f} MB"])


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="dibs-bench-") as home:
        os.environ.update(DIBS_HOME=home, DIBS_URL="")
        subprocess.run([DIBS, "server", "start"], check=True, capture_output=True)
        try:
            with Client() as client:
                measure(client, Path(home))
        finally:
            subprocess.run([DIBS, "server", "stop"], check=True, capture_output=True)


if __name__ == "__main__":
    main()
