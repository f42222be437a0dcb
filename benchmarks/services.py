"""What a lease costs a worker, and what choosing among many replicas costs the core. See docs/performance.md."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time

from one_machine import DIBS, command_ms, median_ms, report, seconds_for

import dibs
from dibs.core.handlers import handle
from dibs.core.jobs.ids import AttemptId
from dibs.core.jobs.model import Terms
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Policy
from dibs.core.resources import Request
from dibs.core.scheduling.passes import schedule
from dibs.core.services.events import Declare, EndLease, Scale, TakeLease
from dibs.core.services.model import Revision, Settings, TieBreak
from dibs.core.services.operating import plan_scale
from dibs.core.state.model import State
from dibs.core.text.units import GIB

LEASES = 500
REPLICAS, NODES = 10_000, 100


def measure_leases(client: dibs.Client) -> None:
    """This process borrows a replica's token, and so stands for its worker."""
    (replica,) = client.start_service("pool", ["sh", "-c", "env; echo .; exec sleep 600"])["replicas"]
    told = b""
    for data in client.logs(replica["id"], follow=True):
        if (told := told + data).endswith(b"\n.\n"):
            break
    os.environ.update(line.split("=", 1) for line in told.decode().splitlines() if line.startswith("DIBS_REPLICA_"))
    taking, whole = [], []
    for _ in range(LEASES):
        start = time.perf_counter()
        with dibs.busy():
            taking.append(time.perf_counter() - start)
        whole.append(time.perf_counter() - start)
    plain = median_ms(lambda: seconds_for(client.server), LEASES)
    beside = f"a request that does nothing {plain:.1f} ms; target 5 ms"
    report("Taking a lease from Python", f"{1000 * statistics.median(taking):.1f} ms", beside)
    report("  and ending it too", f"{1000 * statistics.median(whole):.1f} ms")
    python = command_ms(sys.executable, "-c", "pass")
    report("dibs busy -- true", f"{command_ms(DIBS, 'busy', 'true'):.0f} ms", f"bare Python {python:.0f} ms")
    client.stop_service("pool")
    client.wait(replica["id"])


def large_pool(tie_break: TieBreak) -> State:
    """A third are busy, and the rest differ in cost and activity."""
    state, chance = State(Policy()), random.Random(0)
    for index in range(NODES):
        state.set_node(NodeSpec(f"node{index}", 1000 * REPLICAS // NODES, 1000 * GIB))
    revision = Revision(1, Terms("pool", Request(1000, GIB)))
    handle(state, Declare(1, "ada", "pool", "ada", revision, Settings(tie_break), REPLICAS), 0)
    schedule(state, 0)
    for job in state.services[1].replicas.values():
        job.as_replica.cost, job.as_replica.computed_at = chance.randrange(3), chance.choice([None, chance.random()])
        if chance.random() < 1 / 3:
            handle(state, TakeLease(AttemptId(job.id, 1), "task", 3600), 1)
    return state


def measure_choosing() -> None:
    states = [large_pool(tie_break) for tie_break in TieBreak]
    for going in (1, REPLICAS // 2):
        event = Scale(1, "ada", REPLICAS - going)
        slowest = max(median_ms(lambda s=state, e=event: seconds_for(lambda: plan_scale(s, e)), 9) for state in states)
        report(f"Choosing {going} among {REPLICAS} replicas", f"{slowest:.0f} ms", "target 100 ms")

    state = states[0]
    handle(state, Scale(1, "ada", 1), 2)
    schedule(state, 2)
    busy = (job.id for job in list(state.services[1].replicas.values()) if job.busy)

    def end_a_task() -> None:
        handle(state, EndLease(AttemptId(next(busy), 1), "task"), 3)
        schedule(state, 3)

    report("  a task ends during a pending scale-down", f"{median_ms(lambda: seconds_for(end_a_task), 50):.0f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="dibs-bench-") as home:
        os.environ.update(DIBS_HOME=home, DIBS_URL="")
        subprocess.run([DIBS, "server", "start"], check=True, capture_output=True)
        try:
            with dibs.Client() as client:
                measure_leases(client)
        finally:
            subprocess.run([DIBS, "server", "stop"], check=True, capture_output=True)
    measure_choosing()


if __name__ == "__main__":
    main()
