"""Takes tasks from a folder, one at a time. Dibs may stop it between two tasks, and never during one."""

import time
from pathlib import Path

import dibs

TODO, DOING, DONE = (Path("queue", name) for name in ("todo", "doing", "done"))


def claim() -> Path | None:
    for task in sorted(TODO.iterdir()):
        try:
            return task.rename(DOING / task.name)
        except FileNotFoundError:
            continue  # Another worker was quicker.
    return None


def work_on(task: Path) -> None:
    time.sleep(float(task.read_text()))
    task.rename(DONE / task.name)
    print("Did", task.name, flush=True)


try:
    while True:
        with dibs.busy():  # First the lease, and only then the task.
            if task := claim():
                work_on(task)
        if not task:
            time.sleep(0.2)
except dibs.Retiring:
    print("Retired.")
