"""Real workers, a count that will not sit still, and a server that keeps being killed."""

import random
import sys
from collections import Counter

import pytest

from tests.site import until

SEED, WORKERS, CHANGES, KILLS, TASKS = 4, 8, 200, 4, 2000
FLAGS = ("--cpu", "8", "--memory", "8Gi")

# Any signal ends it at once, so a task that was disturbed has a beginning and no end.
WORKER = """
import os, time, dibs
log = os.open("log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
try:
    while True:
        with dibs.busy(ttl="5s"):
            for task in sorted(os.listdir("todo"))[:16]:
                try:
                    os.unlink(f"todo/{task}")
                except FileNotFoundError:
                    continue
                os.write(log, f"began {task}\\n".encode())
                time.sleep(int(task.split("-")[1]) / 1000)
                os.write(log, f"ended {task}\\n".encode())
                break
            else:
                time.sleep(0.05)
except dibs.Retiring:
    pass
"""


@pytest.mark.slow
def test_no_task_is_interrupted_or_done_twice(fresh):
    site, chance = fresh.start(*FLAGS), random.Random(SEED)
    client, todo = site.client, site.work / "todo"
    todo.mkdir()
    for number in range(TASKS):
        (todo / f"{number:04}-{round(chance.expovariate(1 / 150))}").touch()
    client.start_service("pool", [sys.executable, "-c", WORKER], replicas=WORKERS, cpu=1, directory=site.work)

    kills, waits = set(chance.sample(range(CHANGES), KILLS)), 0
    for change in range(CHANGES):
        pool = client.scale_service("pool", chance.randint(0, WORKERS))
        waits += pool["reason"]["code"] == "scale_down_pending"
        if change in kills:
            site.kill_server()
            site.start(*FLAGS, policy=None)
        if pool["wanted"]:  # Paced by the work itself, so that a slow machine is tested as hard as a fast one.
            logged = len(site.lines("log"))
            until(lambda logged=logged: len(site.lines("log")) > logged + 1, "some work to be done")

    def has_settled_on(count):
        client.scale_service("pool", count)
        wanted = [("running", False)] * count
        return until(
            lambda: [(each["state"], each["leaving"]) for each in client.service("pool")["replicas"]] == wanted
        )

    assert has_settled_on(WORKERS)
    assert has_settled_on(3)
    assert has_settled_on(0)
    began, ended = (
        Counter(line[6:] for line in site.lines("log") if line.startswith(word)) for word in ("began", "ended")
    )
    assert began == ended
    assert set(began.values()) == {1}
    assert len(began) + len(list(todo.iterdir())) == TASKS
    assert waits > CHANGES / 10, "Too few changes met a busy worker for this to show anything."
