"""A parameter sweep from Python: an array, a job that runs after it, and its output."""

import sys
import tempfile

from dibs import Client

TRIAL = "import os; n = int(os.environ['DIBS_TASK_ID']); print(n, (n - 5) ** 2, file=open(f'{n}.loss', 'w'))"

with Client() as client, tempfile.TemporaryDirectory() as results:
    trials = client.submit([sys.executable, "-c", TRIAL], name="trial", array="0-9%4", cpu=0.5, directory=results)
    best = client.submit(["sh", "-c", "sort -nk2 *.loss | head -1"], name="best", after=trials, directory=results)
    client.wait(best, check=True)
    print("Best setting and its loss:", client.output(best).strip())
