"""Who holds what in the whole site, and which nodes to show."""

import heapq
import re
from collections import Counter, defaultdict
from functools import lru_cache

from dibs.core.nodes.model import Node
from dibs.core.resources import NOTHING, Amount, Request
from dibs.core.scheduling.fairness import dominant_share
from dibs.core.state.model import State
from dibs.documents.jobs.views import resources_view
from dibs.server.nodes.reading import state_of
from dibs.server.overview.idleness import idle_jobs
from dibs.server.overview.views import PartView, TotalsView
from dibs.server.writer.loop import Writer


@lru_cache(maxsize=16_384)
def _as_people_sort(name: str) -> str:
    """So that node2 comes before node10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name.casefold()) + name


def matching_nodes(state: State, pool: str | None, wanted_state: str | None, name: str | None) -> list[Node]:
    part = (name or "").casefold()
    found = (
        node
        for node in state.nodes.values()
        if part in node.spec.name.casefold()
        and (not pool or pool in node.spec.pools)
        and (not wanted_state or state_of(node) == wanted_state)
    )
    return sorted(found, key=lambda node: (not node.spec.controls, _as_people_sort(node.spec.name)))


def totals_and_users(writer: Writer, most_users: int) -> tuple[TotalsView, list[PartView]]:
    state, ledger, nodes = writer.state, writer.state.ledger, writer.state.nodes.values()
    idle: dict[str, list[Amount]] = defaultdict(list)
    for job, found in idle_jobs(state, writer.gauge):
        idle[job.user].append(found.amount)

    def part(user: str) -> PartView:
        held, unused = ledger.of_account(user), NOTHING.plus_all(idle.get(user, ())).total
        used = Request(held.cpu, held.memory, held.gpu)
        return {"user": user, "jobs": held.jobs, "used": resources_view(used), "idle": resources_view(unused)}

    largest = heapq.nsmallest(
        most_users, ledger.users, key=lambda user: (-dominant_share(ledger.of_account(user), state.capacity), user)
    )
    totals: TotalsView = {
        "offered": resources_view(state.capacity),
        "used": resources_view(Request(ledger.total.cpu, ledger.total.memory, ledger.total.gpu)),
        "idle": resources_view(NOTHING.plus_all(amount for each in idle.values() for amount in each).total),
        "others": resources_view(NOTHING.plus_all(node.spec.others for node in nodes).total),
        "slots": sum(node.spec.slots for node in state.controllers.values()),
        "slots_used": sum(ledger.on_node(name).slots for name in state.controllers),
        "jobs": ledger.total.jobs,
        "measured": sum(map(writer.gauge.has_measured, filter(None, map(state.job, writer.gauge.readings)))),
        "nodes": len(nodes),
        "states": Counter(map(state_of, nodes)),
        "pools": dict(sorted(Counter(pool for node in nodes for pool in node.spec.pools).items())),
    }
    return totals, list(map(part, largest))
