"""The metrics. A label's values come from the policy or the list of servers, and never from a job or a user."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import accumulate
from math import inf

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from dibs.core.accounting.ledger import NO_USE, Tally
from dibs.core.jobs.model import UNFINISHED
from dibs.core.nodes.control import slots_of
from dibs.core.resources import RESOURCES, Request
from dibs.core.state.model import State
from dibs.core.text.units import WHOLE
from dibs.server.metrics.counts import Counts, Histogram
from dibs.server.nodes.reading import state_of
from dibs.server.writer.loop import Writer
from dibs.store.tables import deliveries

NODE_STATES = ("ready", "closed", "draining", "drained", "unreachable")

_Kind = type[GaugeMetricFamily | CounterMetricFamily]
_IN_ONE = {"cpu": WHOLE, "memory": 1, "gpu": WHOLE, "jobs": 1}
_UNITS = "In cores, bytes and GPUs."


class Scrape(Collector):
    """Only the leader tells of the site, so that scraping every server counts nothing twice."""

    def __init__(self, writer: Writer, *, is_of_the_leader: bool) -> None:
        self._writer, self._is_of_the_leader = writer, is_of_the_leader

    def collect(self) -> Iterator[Metric]:
        writer = self._writer
        yield GaugeMetricFamily("dibs_leader", "1 if this server leads its site, or is alone.", self._is_of_the_leader)
        if self._is_of_the_leader:
            yield from _queue(writer)
            yield from _pools(writer.state)
            yield from _groups(writer.state)
            yield from _nodes(writer.state)
            yield from _counted(writer.counts)
            yield GaugeMetricFamily("dibs_webhook_backlog", "Calls still owed.", deliveries.count(writer.store))


def _queue(writer: Writer) -> Iterator[Metric]:
    queue, now = writer.state.queue, writer.clock.now()
    jobs = dict.fromkeys(sorted(UNFINISHED), 0) | writer.store.unfinished_by_state()
    oldest = min((job.waiting_since or now for job in queue.heads()), default=now)
    yield _gauge("dibs_jobs", "Unfinished jobs, tasks, ranks and replicas.", "state", jobs.items())
    yield GaugeMetricFamily("dibs_queued_jobs", "Jobs that wait for nothing but their turn.", queue.needed.jobs)
    yield _gauge("dibs_queued_resources", f"What queued jobs ask for. {_UNITS}", "resource", _figures(queue.needed))
    yield GaugeMetricFamily("dibs_oldest_wait_seconds", "The longest that a queued job has waited.", now - oldest)


def _pools(state: State) -> Iterator[Metric]:
    offered = dict.fromkeys(state.policy.all_pools, NO_USE)
    held = dict(offered)
    for name, node in state.nodes.items():
        has, holds = Tally(*node.spec.capacity.total[:3]), Tally(*state.ledger.on_node(name).total[:3])
        for pool in node.spec.pools:
            offered[pool], held[pool] = offered[pool].plus(has), held[pool].plus(holds)
    yield _gauge("dibs_offered_resources", f"What the site has. {_UNITS}", "resource", _figures(state.capacity))
    yield _gauge("dibs_held_resources", f"What all work holds. {_UNITS}", "resource", _figures(state.ledger.total))
    yield _of_each("dibs_pool_offered_resources", "What a pool's nodes have.", "pool", _amounts(offered))
    yield _of_each("dibs_pool_held_resources", "What is held on a pool's nodes.", "pool", _amounts(held))


def _groups(state: State) -> Iterator[Metric]:
    groups = state.policy.groups
    held, queued = dict.fromkeys(groups, NO_USE), dict.fromkeys(groups, 0)
    for user in state.ledger.users:
        for group in state.person(user).groups:
            held[group] = held[group].plus(state.ledger.of_account(user))
    for user, count in _queued_by_user(state).items():
        for group in state.person(user).groups:
            queued[group] += count
    use = {name: tally._asdict() for name, tally in held.items()}
    quotas = {name: {key: most for key, most in group.quota.items() if most < inf} for name, group in groups.items()}
    yield _of_each("dibs_group_held_resources", "What a group's members hold.", "group", use)
    yield _of_each("dibs_group_quota_resources", "The most that a group's members may hold.", "group", quotas)
    yield _gauge("dibs_group_queued_jobs", "The queued jobs of a group's members.", "group", queued.items())


def _queued_by_user(state: State) -> Mapping[str, int]:
    queued = defaultdict(int, Counter(job.user for job in state.queue.apart.values()))
    for line in state.queue.lines.values():
        queued[line[0].user] += len(line)
    return queued


def _nodes(state: State) -> Iterator[Metric]:
    nodes = dict.fromkeys(NODE_STATES, 0) | Counter(map(state_of, state.nodes.values()))
    slots = {name: slots_of(state, node) for name, node in state.controllers.items()}
    offered, held = ([(name, each[index]) for name, each in slots.items()] for index in (0, 1))
    yield _gauge("dibs_nodes", "Nodes, servers included.", "state", nodes.items())
    yield _gauge("dibs_control_offered_slots", "The slots that a controller has.", "controller", offered)
    yield _gauge("dibs_control_held_slots", "The slots that jobs hold of a controller.", "controller", held)


def _counted(counts: Counts) -> Iterator[Metric]:
    yield _histogram("dibs_wait_seconds", "How long jobs had been queued when they started.", counts.waits)
    yield _histogram("dibs_pass_seconds", "How long the scheduler's passes took.", counts.passes)
    yield _histogram("dibs_commit_seconds", "How long commits to the database took.", counts.commits)
    yield CounterMetricFamily("dibs_failed_commits", "Changes that could not be saved.", counts.failed_commits)
    yield _counter("dibs_finished_jobs", "Jobs, tasks and ranks that have ended.", "state", counts.finished.items())
    yield _counter("dibs_webhook_tries", "Tries at calling a webhook.", "outcome", counts.webhook_tries.items())


def _figures(amount: Tally | Request) -> list[tuple[str, float]]:
    return [(name, getattr(amount, name) / _IN_ONE[name]) for name in RESOURCES]


def _amounts(tallies: Mapping[str, Tally]) -> dict[str, dict[str, int]]:
    return {key: {name: tally.of(name) for name in RESOURCES} for key, tally in tallies.items()}


def _labelled(kind: _Kind, name: str, about: str, label: str, values: Iterable[tuple[str, float]]) -> Metric:
    family = kind(name, about, labels=[label])
    for key, value in values:
        family.add_metric([key], value)
    return family


_gauge, _counter = partial(_labelled, GaugeMetricFamily), partial(_labelled, CounterMetricFamily)


def _of_each(name: str, about: str, label: str, amounts: Mapping[str, Mapping[str, float]]) -> Metric:
    family = GaugeMetricFamily(name, f"{about} {_UNITS}", labels=[label, "resource"])
    for key, figures in amounts.items():
        for resource, figure in figures.items():
            family.add_metric([key, resource], figure / _IN_ONE[resource])
    return family


def _histogram(name: str, about: str, histogram: Histogram) -> Metric:
    bounds = [*map(floatToGoString, histogram.bounds), "+Inf"]
    buckets = list(zip(bounds, accumulate(histogram.counts), strict=True))
    return HistogramMetricFamily(name, about, buckets, histogram.total)
