"""One seed: people work while faults strike, the faults end, and everything has to settle."""

import asyncio
import logging
import traceback
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from unittest.mock import patch

from dibs.core.text.units import HOUR
from dibs.documents.policy.spec import read_policy
from tests.faults.simulation import audit
from tests.faults.simulation.database import Injected, the_database
from tests.faults.simulation.faults import Faults
from tests.faults.simulation.ledger import Ledger
from tests.faults.simulation.machines import Machines
from tests.faults.simulation.people import People
from tests.faults.simulation.server import Crash, Server
from tests.faults.simulation.workers import Workers
from tests.faults.simulation.world import RAISED, UNSETTLED, World

STORMY_FOR = [10, 10, 15, 35]
SETTLES_WITHIN = HOUR

_parsed = cache(lambda text: read_policy(text, "policy"))  # There are few, and reading one costs a tenth of a trial.


def play(seed):
    """Returns the world, which has the failure, if any, the counts and the timeline."""
    world, database = World(seed), the_database()
    database.empty()
    with closing(world.loop), _stand_ins(world, database):
        world.loop.set_exception_handler(lambda _, context: _on_error(world, context.get("exception"), context))
        world.start(_trial(world, database))
        world.loop.run_until_complete(world.over)
        world.timeline, world.counts, kept = [], world.counts.copy(), (world.timeline, world.counts)
        while tasks := asyncio.all_tasks(world.loop):
            for task in tasks:
                task.cancel()
            world.loop.run_until_complete(asyncio.wait(tasks))
        world.timeline, world.counts = kept
    return world


def complaint(seed, world):
    check, message = world.failure
    return f"Seed {seed} broke '{check}'. {message}\nReplay it: python -m tests.faults.simulation {seed}"


async def _trial(world, database):
    ledger = Ledger(world)
    machines = Machines(world, ledger)
    server = Server(world, machines, database)
    people = People(world, ledger, machines, server)
    faults = Faults(world, machines, server)
    Workers(world, machines, server, people.forced)
    world.loop.call_later(SETTLES_WITHIN, _give_up, world, machines, server)
    world.start(server.keep_running())

    seconds = world.pick(STORMY_FOR)
    await asyncio.gather(people.work_for(seconds), faults.strike_for(seconds))
    while not (server.is_serving and server.writer.is_ready):
        await asyncio.sleep(1)
    audit.check_memory_is_stored(world, server.writer)
    await audit.check_orders_are_carried_out(world, machines, server.store)
    await people.wind_up()
    while audit.unsettled(machines, server):
        await asyncio.sleep(20)
    audit.check_outcomes(world, ledger, machines, server.store)
    if not world.over.done():
        world.over.set_result(None)


def _give_up(world, machines, server):
    world.fail(UNSETTLED, " ".join(audit.unsettled(machines, server)) or "A request has had no answer.")


def _on_error(world, error, context):
    if not isinstance(error, Crash | Injected):
        world.fail(RAISED, "".join(traceback.format_exception(error)) if error else str(context))


@contextmanager
def _stand_ins(world, database):
    def on_log(record):
        if record.exc_info:
            _on_error(world, record.exc_info[1], record.getMessage())
        return False

    stand_ins = {
        "dibs.server.writer.clock.time": world.clocks,
        "dibs.server.writer.clock.boot_id": world.clocks.boot_id,
        "dibs.server.writer.loop.time": world.clocks,
        "dibs.server.control.sweeping.time": world.clocks,
        "dibs.server.services.monitor.LOOK_EVERY": 5,
        "dibs.server.writer.loading._read_once": lambda text, source: _parsed(text),
        "dibs.server.policy.applying.read_policy": lambda text, source: _parsed(text),
        "dibs.store.store.open_database": lambda *_, **__: database,
    }
    with ExitStack() as stack:
        for name, stand_in in stand_ins.items():
            stack.enter_context(patch(name, stand_in))
        for logger in map(logging.getLogger, ("dibs.server.writer.loop", "dibs.server.services.monitor")):
            logger.addFilter(on_log)
            stack.callback(logger.removeFilter, on_log)
        yield
