"""Cuts each type of node into shares, and writes them as a policy's profiles."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Annotated, Any

from pydantic import Field, PlainValidator, ValidationError

from dibs.core.admission.terms import describe_figure
from dibs.core.policy.model import Sizes
from dibs.core.policy.shares import most_shares, share_of
from dibs.core.reasons import Refusal
from dibs.core.resources import Request
from dibs.core.state.model import State
from dibs.core.text.units import WHOLE, format_gpu
from dibs.documents.fields import Cpu, Devices, Document, Memory, Truth, text_of
from dibs.documents.policy.catalogue import ProfileSection
from dibs.documents.policy.fields import Key, Margin, parse_share_count
from dibs.documents.problems import problems_in
from dibs.profiles.kubernetes import read_listing
from dibs.profiles.node_types import NodeType, kubernetes_types, live_types, type_from_figures
from dibs.profiles.views import Definition, DraftView, draft_view
from dibs.profiles.writing import without_empties, written_sizes

USUAL_SHARES = (1, 2, 4, 8)
MOST_COUNTS = 1000


def _counts(value: object) -> tuple[int, ...]:
    words = " ".join(map(text_of, value if isinstance(value, list) else [value])).replace(",", " ").split()
    if not 0 < len(words) <= MOST_COUNTS:
        raise ValueError(f"It needs 1 to {MOST_COUNTS} numbers of shares. Write them like 1,2,4,8.")
    return tuple(dict.fromkeys(map(parse_share_count, words)))


Counts = Annotated[tuple[int, ...], PlainValidator(_counts, json_schema_input_type=list[int] | str)]
Printed = Annotated[object, PlainValidator(lambda value: value, json_schema_input_type=str | dict[str, Any])]


class Source(Document):
    """One node's figures, or `nodes`, or neither for the nodes that the server has."""

    cpu: Cpu | None = None
    memory: Memory | None = None
    gpu: Devices | None = None
    nodes: Printed | None = Field(None, description="What `kubectl get nodes,pods -A -o json` prints.")
    pods: Printed | None = Field(None, description="The pods, if they are not in `nodes`.")
    node_type: Key | None = Field(None, description="Picks one type, or names one that has no name.")
    shares: Counts | None = Field(None, description="The n of each 1/n. Default: 1, 2, 4 and 8.")
    margin: Margin | None = Field(None, description="Such as 0.05, '5%' or 0. Default: 2%, up to 1 CPU and 2Gi.")
    dedicated: Truth = False

    @property
    def is_live(self) -> bool:
        return self.given().keys().isdisjoint(("cpu", "memory", "gpu", "nodes", "pods"))


def source_from_flags(flags: Mapping[str, object]) -> Source:
    try:
        return Source.model_validate(flags)
    except ValidationError as error:
        lines = (f"--{each.field.replace('_', '-')}: {each.message}" for each in problems_in(error.errors()))
        raise Refusal("invalid", "\n".join(lines)) from None


def generate_live(source: Source, state: State) -> list[DraftView]:
    return _cut(source, live_types(state, source.node_type))


def generate(source: Source, nodes_name: str = "nodes", pods_name: str = "pods") -> list[DraftView]:
    """From figures or from `kubectl`. The names are those of its files, for messages."""
    if source.nodes is None:
        if source.pods is not None:
            raise Refusal("invalid", "Pods only give the overhead. Give the nodes that they run on too.")
        if source.cpu is None or source.memory is None:
            raise Refusal("invalid", "A node's figures need both cpu and memory.")
        available = Request(source.cpu, source.memory, (source.gpu or 0) * WHOLE)
        return _cut(source, [type_from_figures(source.node_type, available)])
    if not source.given().keys().isdisjoint(("cpu", "memory", "gpu")):
        raise Refusal("invalid", "The nodes have figures of their own. Leave out cpu, memory and gpu, or the nodes.")
    nodes, pods = read_listing(source.nodes, nodes_name)
    if not nodes:
        raise Refusal("invalid", f"{nodes_name}: It has no nodes. Give it what `kubectl get nodes -o json` prints.")
    if source.pods is not None:
        if not (more := read_listing(source.pods, pods_name).pods):
            raise Refusal("invalid", f"{pods_name}: It has no pods. Give it what `kubectl get pods -A -o json` prints.")
        pods += more
    return _cut(source, kubernetes_types(nodes, pods, source.node_type))


def _cut(source: Source, types: Iterable[NodeType]) -> list[DraftView]:
    counts = source.shares or ((1,) if source.dedicated else USUAL_SHARES)
    if source.dedicated and counts != (1,):
        raise Refusal("invalid", "A dedicated profile has the whole node. Leave out shares.")
    drafts = []
    for node_type in types:
        _check_can_run(node_type, counts, source.margin)
        drafts += [_draft(source, node_type, count) for count in counts]
    return drafts


def _check_can_run(node_type: NodeType, counts: Sequence[int], margin: Fraction | None) -> None:
    by_size, count, node = most_shares(node_type.available, margin), max(counts), node_type.name or "this node"
    most = int(min(by_size, node_type.most_jobs))
    if not most:
        raise Refusal("invalid", f"Nothing is left of {node} to run a job. Pick another node type.", most=most)
    if count > most:
        cause = "is too little to run anything" if most == by_size else "needs more pods than the node may have"
        raise Refusal(
            "invalid", f"A share of 1/{count} of {node} {cause}. The most shares it has is {most}.", most=most
        )


def _draft(source: Source, node_type: NodeType, count: int) -> DraftView:
    sizes, node = share_of(node_type.available, count, source.margin), node_type.name or "a node"
    name = "-".join(filter(None, [node_type.name, "dedicated" if source.dedicated else f"1of{count}"]))
    definition: Definition = {
        "display_name": f"All of {node}, alone"
        if source.dedicated
        else f"{'All' if count == 1 else f'1/{count}'} of {node}",
        "description": _description(source, count, sizes),
        **without_empties({"node_type": node_type.name, "dedicated": source.dedicated}),
    }
    if source.is_live:
        definition["share"] = f"1/{count}"
        definition |= {} if source.margin is None else {"margin": _written_margin(source.margin)}
    else:
        definition["resources"] = written_sizes(sizes)
    try:
        profile = replace(ProfileSection.model_validate(definition).profile(name), share=count)
    except ValidationError as error:
        raise Refusal("invalid", f"{node} cannot have a profile. {problems_in(error.errors())[0]}") from None
    return draft_view(profile, definition, sizes, [*node_type.notices, *_warnings(source, node_type, name, count)])


def _description(source: Source, count: int, sizes: Sizes) -> str:
    """One that follows the nodes has no figures, which would go stale."""
    if source.is_live:
        size = "The whole node" if count == 1 else f"One of {count} equal shares of the node"
    else:
        size = Request(int(sizes["cpu"]), int(sizes["memory"]), int(sizes["gpu"])).describe()
    if count == 1:
        return f"{size}, shared with nobody." if source.dedicated else f"{size}."
    more = "more CPU" if source.is_live else f"up to {describe_figure('cpu', sizes['cpu_limit'])}"
    return f"{size}, with {more} when the node is idle."


def _warnings(source: Source, node_type: NodeType, name: str, count: int) -> Iterable[str]:
    gpus, taken = node_type.available.gpu, share_of(node_type.available, count)["gpu"]
    if spare := gpus - taken * count:
        each = f"has {format_gpu(taken)}" if taken else "has no GPU"
        yield f"GPUs are dealt out whole, so {name} {each}, and {count} of it leave {format_gpu(spare)} unused."
    if not source.dedicated and Fraction(1, count) > node_type.max_node_share:
        yield f"{name} is more than max_node_share, {node_type.max_node_share}, which binds all but dedicated profiles."


def _written_margin(margin: Fraction) -> str | int:
    percent = margin * 100
    return 0 if not margin else f"{percent}%" if percent.denominator == 1 else str(margin)
