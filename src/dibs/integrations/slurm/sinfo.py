"""sinfo. A partition is a pool."""

import re
from collections.abc import Iterator, Sequence

from dibs.client.calls import Json
from dibs.core.reasons import suggestion_among
from dibs.integrations.slurm.options import Options, Parsed, invalid
from dibs.integrations.slurm.queries.calls import Queries
from dibs.integrations.slurm.queries.choosing import listed, read_choice
from dibs.integrations.slurm.queries.layout import Field
from dibs.integrations.slurm.queries.node_fields import (
    DIVIDING,
    FIELDS,
    SHORT_STATES,
    SIZES,
    Group,
    Member,
    Partition,
    state_of,
)

# By the option that chooses it: the plain layout and the long one. Two columns are as wide as their longest names.
_LAYOUTS = {
    "summarize": ("%{pool}P %.5a %.10l %.16F %N",) * 2,
    "Node": ("%{node}N %.6D %.{pool}P %6t", "%{node}N %.6D %.{pool}P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E"),
    "list-reasons": ("%20E %9u %19H %N", "%20E %12u %19H %6t %N"),
    None: ("%{pool}P %.5a %.10l %.6D %.6t %N", "%{pool}P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N"),
}
_STATES_CALLED = {
    **{word.rstrip("*"): {state} for state, short in SHORT_STATES.items() for word in (state, short)},
    "drain": {"draining", "drained"},
    **{word: {"allocated", "mixed", "draining"} for word in ("alloc", "allocated")},
    "no_respond": {"down*"},
}

OPTIONS = Options(
    "sinfo [OPTIONS]",
    {
        "-p --partition=POOLS": "Only these pools",
        "-n --nodelist --nodes=NODES": "Only these nodes",
        "-t --states=STATES": "Only nodes that are idle, mixed, allocated, draining, drained or down",
        "-a --all": "Also the pools that are not open to you",
        "-N --Node": "A line for each node in each pool",
        "-s --summarize": "A line for each pool",
        "-R --list-reasons": "Why nodes are out of use",
        "-e --exact": "Separate lines for nodes of different sizes",
        "-l --long": "More columns",
        "-o --format=FORMAT": "Columns by letter, as in '%P %c %m %G'",
        "-O --Format=FIELDS": "Columns by name, as in Partition,Gres:30",
        "-S --sort=KEYS": "By letters, as in P,-t",
        "-h --noheader": "No headings",
        **dict.fromkeys(("--hide", "--local", "--noconvert", "-M --clusters --cluster=NAMES"), ""),
    },
    {
        "-i --iterate=SECONDS": "Use `watch sinfo` or `dibs top`.",
        "-T --reservation": "Dibs has no reservations.",
        "--json --yaml": "Use `dibs nodes --json`.",
    },
)


def main(arguments: list[str]) -> int:
    parsed, queries = OPTIONS.parse(arguments), Queries()
    if parsed.words:
        raise invalid(f"Unrecognized option: {parsed.words[0]}. Name pools with -p, and nodes with -n.")
    show(list(_members(queries, parsed)), parsed)
    return 0


def show(members: list[Member], parsed: Parsed) -> None:
    kind, long = next(filter(parsed.has, filter(None, _LAYOUTS)), None), parsed.has("long")
    pool_width = max([9, *(len(each.name) + each.is_default for each, _ in members)])
    node_width = max([9, *(len(node["name"]) for _, node in members if node)])
    default = _LAYOUTS[kind][long].format(pool=pool_width, node=node_width)
    layout = FIELDS.layout(parsed, "SINFO_FORMAT", default, overruled=bool(kind) or long)

    shown = [column.field for column in layout.columns]
    dividing = [field for field in DIVIDING + SIZES * parsed.has("exact") if field in shown]
    if parsed.has("Node"):
        by_name = sorted((each for each in members if each.node), key=lambda each: _naturally(each.node or {}))
        groups = [Group([member]) for member in by_name]
    else:
        groups = _grouped(members, dividing)
    layout.print(FIELDS.in_order(groups, parsed.last("sort") or ""), heads=not parsed.has("noheader"), dated=long)


def _members(queries: Queries, parsed: Parsed) -> Iterator[Member]:
    choice, states = read_choice(parsed, queries, ()), _states(parsed)
    nodes = sorted((node for node in queries.nodes() if node["capacity"]["cpu"]), key=_naturally)
    for partition in _partitions(queries, nodes, choice.partitions, closed_too=parsed.has("all")):
        inside = [node for node in nodes if partition.name in node["pools"]]
        if not (inside or states or choice.nodes):
            yield Member(partition, None)
        for node in inside:
            if (not states or state_of(node) in states) and (not choice.nodes or node["name"] in choice.nodes):
                yield Member(partition, node)


def _states(parsed: Parsed) -> set[str]:
    words = [word.lower() for word in listed(parsed, "states")] or ["down", "drain"] * parsed.has("list-reasons")
    if wrong := next((word for word in words if word not in _STATES_CALLED), None):
        raise invalid(f'Bad state string: "{wrong}". {suggestion_among(wrong, list(_STATES_CALLED), "states")}')
    return {state for word in words for state in _STATES_CALLED[word]}


def _partitions(
    queries: Queries, nodes: Sequence[Json], named: Sequence[str], *, closed_too: bool
) -> Iterator[Partition]:
    """With the caller's own time limits."""
    limits = queries.limits()
    in_use = dict.fromkeys(pool for node in nodes for pool in node["pools"])
    usual = (limits["pool"] or "default").split(",")[0]
    for name in dict.fromkeys([*limits["pools"], *(in_use if closed_too or named else ())]):
        if (name in named or not named) and (name in in_use or name != "default"):
            times = queries.limits(pool=name) if name in limits["pools"] else limits
            yield Partition(name, name == usual, times["max"]["time_limit"], times["default"]["time_limit"])


def _grouped(members: list[Member], dividing: list[Field[Group]]) -> list[Group]:
    groups: dict[tuple[object, ...], list[Member]] = {}
    for member in members:
        groups.setdefault(tuple(field.value(Group([member])) for field in dividing), []).append(member)
    return list(map(Group, groups.values()))


def _naturally(node: Json) -> list[str]:
    """So that n2 comes before n10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"([0-9]+)", node["name"])]
