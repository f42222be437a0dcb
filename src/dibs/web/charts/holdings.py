"""Who holds what, from the API's occupancy to bars."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from dibs.core.text.units import format_count
from dibs.web import wording
from dibs.web.api import Json
from dibs.web.charts.bars import Part, Segment, segments
from dibs.web.charts.colours import REST

NAMES = {"cpu": "CPU", "memory": "Memory", "gpu": "GPUs"}
OUTSIDE, EVERYONE_ELSE = "Work outside Dibs", "Everyone else"

Colours = Mapping[str, str]
Write = Callable[[float], str]


class Gauge(NamedTuple):
    """One resource. The GPUs of a node have a bar each, under the device's name; any other has one bar."""

    resource: str
    name: str
    held: str
    of: str
    bars: dict[str, list[Segment]]
    remark: str = ""

    @property
    def looks(self) -> list[str]:
        return list({segment.part.look for bar in self.bars.values() for segment in bar})


def figure(resource: str, amount: float) -> str:
    return wording.size(amount) if resource == "memory" and amount else wording.number(amount, 3)


def site_gauges(occupancy: Json, colours: Colours) -> Iterator[Gauge]:
    totals, users = occupancy["totals"], _by_name(occupancy["users"])
    for resource, name in NAMES.items():
        if capacity := totals["offered"][resource]:
            used, write = totals["used"][resource], _WRITE[resource]
            parts = [part for user in users for part in _parts_of(user, [], resource, colours)]
            rest = (totals[kind][resource] - sum(user[kind][resource] for user in users) for kind in ("used", "idle"))
            parts += _split(EVERYONE_ELSE, "", REST, write, *rest)
            parts.append(_outside(totals["others"][resource], write))
            bars, remark = {name: segments(parts, capacity)}, _remark(totals, resource)
            yield Gauge(resource, name, figure(resource, used), figure(resource, capacity), bars, remark)
    if totals["slots"]:
        used, slots = totals["slots_used"], totals["slots"]
        bars = {"Control slots": segments([Part(used, REST, _slots(used))], slots)}
        remark = f"{wording.number(max(0, slots - used))} free"
        yield Gauge("slots", "Control slots", wording.number(used), wording.number(slots), bars, remark)


def _remark(totals: Json, resource: str) -> str:
    offered, used, idle, others = (totals[kind][resource] for kind in ("offered", "used", "idle", "others"))
    also = {"held but idle": idle, "outside Dibs": others}
    amounts = {"free": max(0, offered - used - others), **{what: amount for what, amount in also.items() if amount}}
    return " · ".join(f"{figure(resource, amount)} {what}" for what, amount in amounts.items())


def node_gauges(node: Json, colours: Colours) -> Iterator[Gauge]:
    """Divided by job as far as the node's `holders` go, and by person beyond that."""
    for resource, name in NAMES.items():
        capacity, used = node["capacity"][resource], node["used"][resource]
        if used or (capacity and node["role"] != "control"):
            is_gpu = resource == "gpu"
            bars = _devices(node, colours) if is_gpu else {name: segments(_whole(node, resource, colours), capacity)}
            yield Gauge(resource, name, figure(resource, used), figure(resource, capacity), bars)
    if node["slots_used"] or (node["slots"] and node["role"] != "execution"):
        bars = {"Slots": segments(_slot_parts(node, colours), node["slots"])}
        yield Gauge("slots", "Slots", wording.number(node["slots_used"]), wording.number(node["slots"]), bars)


def _slot_parts(node: Json, colours: Colours) -> Iterator[Part]:
    """A controller may serve hundreds of people, so those without a colour are one part."""
    named = [each for each in _by_name(node["slots_by_user"]) if each["user"] in colours]
    for each in named:
        yield Part(each["slots"], colours[each["user"]], f"{each['user']}: {_slots(each['slots'])}")
    rest = node["slots_used"] - sum(each["slots"] for each in named)
    yield Part(rest, REST, f"{EVERYONE_ELSE}: {_slots(rest)}")


def _whole(node: Json, resource: str, colours: Colours) -> Iterator[Part]:
    for user in _by_name(node["users"]):
        yield from _parts_of(user, _jobs_of(node, user), resource, colours)
    yield _outside(node["others"][resource], _WRITE[resource])
    for hold in node["holds"]:
        yield _kept(hold, hold["gathered"][resource], _WRITE[resource])


def _parts_of(user: Json, jobs: Sequence[Json], resource: str, colours: Colours) -> Iterator[Part]:
    name, colour, write = user["user"], colours.get(user["user"], REST), _WRITE[resource]
    used, idle = user["used"][resource], user["idle"][resource]
    for job in jobs:
        yield from _split(name, job["name"], colour, write, job["resources"][resource], job["idle"][resource])
        used, idle = used - job["resources"][resource], idle - job["idle"][resource]
    yield from _split(name, "", colour, write, used, idle)


def _devices(node: Json, colours: Colours) -> dict[str, list[Segment]]:
    parts: dict[int, list[Part]] = {device["index"]: [] for device in node["gpus"]}
    for user in _by_name(node["users"]):
        idle, colour = _shares(user["idle_gpus"]), colours.get(user["user"], REST)
        for index, share in _shares(user["gpus"]).items():
            jobs = ", ".join(job["name"] for job in _jobs_of(node, user) if index in _shares(job["gpus"]))
            parts.get(index, []).extend(_split(user["user"], jobs, colour, wording.gpu, share, idle.get(index, 0)))
    for index, share in _shares(node["others_gpus"]).items():
        parts.get(index, []).append(_outside(share, wording.gpu))
    for hold in node["holds"]:
        for index, share in _shares(hold["gpus"]).items():
            parts.get(index, []).append(_kept(hold, share, wording.gpu))
    return {f"GPU {index}": segments(each, 1) for index, each in parts.items()}


def _split(who: str, job: str, colour: str, write: Write, used: float, idle: float) -> Iterator[Part]:
    label = f"{who} · {job}" if job else who
    if (busy := round(used - idle, 3)) > 0:
        yield Part(busy, colour, f"{label}: {write(busy)}", label)
    if round(idle, 3) > 0:
        yield Part(idle, colour, f"{label}: {write(idle)} held but idle", label, "idle")


def _outside(amount: float, write: Write) -> Part:
    return Part(amount, REST, f"{OUTSIDE}: {write(amount)}", OUTSIDE, "outside")


def _kept(hold: Json, amount: float, write: Write) -> Part:
    label = f"for {hold['user']} · {hold['name']}"
    return Part(amount, REST, f"Room held {label}: {write(amount)}", label, "kept")


def _jobs_of(node: Json, user: Json) -> list[Json]:
    return sorted((job for job in node["holders"] if job["user"] == user["user"]), key=lambda job: job["started"])


def _by_name(people: Sequence[Json]) -> list[Json]:
    """So that parts keep their places as they grow and shrink."""
    return sorted(people, key=lambda each: each["user"])


def _shares(shares: Sequence[Json]) -> dict[int, float]:
    return {each["index"]: each["share"] for each in shares}


def _slots(count: float) -> str:
    return format_count(count, "slot")


_WRITE: dict[str, Write] = {"cpu": wording.cpu, "memory": wording.size, "gpu": wording.gpu}
