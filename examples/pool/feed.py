"""Queues some tasks, and tells Dibs how many are left until the pool has grown, done them all and gone."""

import random
import time
from pathlib import Path

from dibs import Client

TASKS = 12
TODO, DOING, DONE = (Path("queue", name) for name in ("todo", "doing", "done"))

for folder in (TODO, DOING, DONE):
    folder.mkdir(parents=True, exist_ok=True)
for number in range(TASKS):
    draft = Path("queue", f"{time.time_ns()}-{number}")
    draft.write_text(f"{random.uniform(0.2, 1.5):.1f}")  # Seconds that it takes.
    draft.rename(TODO / draft.name)

with Client() as client:
    said = None
    while True:
        left = sum(len(list(folder.iterdir())) for folder in (TODO, DOING))
        pool = client.push_demand("pool", left)
        busy = sum(replica["busy"] for replica in pool["replicas"])
        line = f"{left} tasks left, {pool['wanted']} replicas wanted, {len(pool['replicas'])} there, {busy} busy"
        if line != said:
            print(said := line)
        if not left and not pool["replicas"]:
            break
        time.sleep(0.2)
