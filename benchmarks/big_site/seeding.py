"""Writes the site's past into a new database, through the real core and store.

The work that has run is put on its nodes here, since scheduling it all would take longer than the benchmark.
"""

import random
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from big_site import layout
from dibs.core.admission.requests import Choice, resolve_terms
from dibs.core.events import AttemptExited, Submit
from dibs.core.jobs import lifecycle
from dibs.core.jobs.ids import NO_TASK
from dibs.core.jobs.model import Job, Preempt, Terms
from dibs.core.nodes.model import Node
from dibs.core.nodes.spec import NodeSpec, Role
from dibs.core.state.model import State
from dibs.core.text.units import DAY, HOUR, parse_bytes, parse_cpu
from dibs.documents.policy.spec import read_policy
from dibs.server.auth.people import Directory
from dibs.server.overview.history import History
from dibs.server.writer.batch import Batch
from dibs.store.records import Origin, PolicyVersion
from dibs.store.store import Store
from dibs.store.tables import policies

JOBS_IN_A_COMMIT = 2000
TRIES_TO_FILL = 30


class _Seeder:
    def __init__(self, store: Store, began: float) -> None:
        self._pick, self._history, self.jobs = random.Random(0), History(store), 0
        self.state = state = State(read_policy(layout.policy(), "policy"), began)
        server = layout.SERVER
        head = NodeSpec(server["name"], parse_cpu(server["cpu"]), parse_bytes(server["memory"]), role=Role.CONTROL)
        state.set_nodes([head, *layout.nodes()])
        self._head, *self.nodes = state.nodes.values()
        self._kinds = [(user, self._terms(user)) for user in layout.USERS for _ in range(layout.SHAPES_EACH)]
        self._batch = Batch(state, store, Directory({}), began, 0)
        self._batch.write(policies.adding(PolicyVersion(1, layout.policy(), began, layout.ADMIN, "policy", [])))

    def _terms(self, user: str) -> Terms:
        app = self._pick.choice([None, *layout.APPS])
        name = app or self._pick.choice(["align", "train", "render", "simulate"])
        return resolve_terms(self.state, self.state.person(user), name, layout.shape(self._pick), Choice(app=app))

    def any_kind(self) -> tuple[str, Terms]:
        return self._pick.choice(self._kinds)

    def submit(self, user: str, terms: Terms, tasks: Sequence[int] = (NO_TASK,)) -> list[Job]:
        if len(self.state.unsaved.jobs) >= JOBS_IN_A_COMMIT:
            self.commit()
        number = self._batch.last_number + 1
        program = layout.command(terms.name, number), "/", layout.environment(user, number)
        origin = Origin(user, *program, len(tasks) > 1, self._pick.randbytes(16).hex(), self._pick.randbytes(32).hex())
        self._batch.submit(Submit(number, user, terms, tasks), origin)
        self.jobs += len(tasks)
        return list(self.state.submissions[number].jobs.values())

    def start(self, job: Job, node: Node) -> None:
        lifecycle.launch(self.state, job, node, node.spec.carve(job.need, node.free), self._head, "default")

    def run_through(self, job: Job, seconds: float) -> None:
        self.start(job, self.nodes[0] if job.need.gpu else self._pick.choice(self.nodes))
        self.wait(seconds)
        part = self._pick.random()
        used = {"cpu_time": part * seconds * job.need.cpu / 1000, "peak_memory": int(part * job.need.memory)}
        self._batch.send(AttemptExited(job.id, 1, int(part < 0.05), **used))

    def fill(self, node: Node) -> None:
        for user, terms in (self.any_kind() for _ in range(TRIES_TO_FILL)):
            if node.spec.fits(terms.request, node.free) and terms.preempt is Preempt.NEVER:
                self.start(*self.submit(user, terms), node)

    def skip_numbers(self, count: int) -> None:
        self._batch.last_number += count

    def schedule(self) -> None:
        self._batch.schedule()

    def wait(self, seconds: float) -> None:
        self._history.after_commit(self.state, self._batch.additions)
        self.state.advance(self.state.now + seconds)

    def commit(self) -> None:
        batch, state = self._batch, self.state
        batch._collect(state.take_decisions())
        self._history.before_commit(state.now, batch.additions, is_last=True)
        batch.commit()
        self._history.after_commit(state, batch.additions)
        batch.forget_finished()
        self._batch = Batch(state, batch.store, Directory({}), state.now, batch.last_number)


def seed(database: Path, finished: int) -> None:
    """The nodes are full, and the rest of the jobs wait. The large array goes with the greater part."""
    with closing(Store(database)) as store:
        seeder = _Seeder(store, time.time() - 30 * DAY)
        user, terms = seeder.any_kind()
        array = user, terms._replace(name=layout.ARRAY_NAME), range(1, layout.LARGE_ARRAY + 1)
        each_took, is_mostly_finished = (30 * DAY - 2 * HOUR) / finished, finished > layout.JOBS / 2
        for task in seeder.submit(*array) if is_mostly_finished else ():
            seeder.run_through(task, each_took)
        while seeder.jobs < finished:
            seeder.run_through(*seeder.submit(*seeder.any_kind()), each_took)
        for node in seeder.nodes:
            seeder.fill(node)
            seeder.wait(HOUR / layout.NODES)
        if not is_mostly_finished:
            seeder.submit(*array)
        for _ in range(waiting := layout.JOBS - seeder.jobs):
            seeder.submit(*seeder.any_kind())
            seeder.state.advance(seeder.state.now + HOUR / waiting)
        seeder.commit()


def seed_with_gaps(database: Path, finished: int, gap: int, pending: int) -> None:
    """That many numbers are left free after each finished job. Each pending one has a name, and has had a pass."""
    with closing(Store(database)) as store:
        seeder = _Seeder(store, time.time() - 30 * DAY)
        for _ in range(finished):
            seeder.run_through(*seeder.submit(*seeder.any_kind()), (30 * DAY - 2 * HOUR) / finished)
            seeder.skip_numbers(gap)
        for node in seeder.nodes:
            seeder.fill(node)
            seeder.wait(HOUR / layout.NODES)
        while missing := pending - seeder.state.queue.needed.jobs:
            for user, terms in (seeder.any_kind() for _ in range(min(missing, JOBS_IN_A_COMMIT))):
                seeder.submit(user, terms._replace(name=f"{terms.name}-{seeder.jobs}"))
                seeder.state.advance(seeder.state.now + HOUR / 2 / pending)
            seeder.schedule()
            seeder.commit()
        seeder.commit()
