"""What a job needs of its back end, and what to say where none offers that."""

from collections.abc import Iterator

from dibs.core.events import Changes
from dibs.core.jobs.model import Preempt, Terms
from dibs.core.nodes.spec import NodeSpec
from dibs.core.reasons import Reason
from dibs.core.resources import BackendName, Feature
from dibs.core.text.units import WHOLE

_NAMES = {BackendName.LOCAL: "The local back end", BackendName.KUBERNETES: "Kubernetes", BackendName.NOMAD: "Nomad"}
_CANNOT = {
    Feature.IMAGE: "runs processes, and cannot run {image}. {fix}",
    Feature.NO_IMAGE: "cannot run a job that has no image. Name one with --image.",
    Feature.FREEZE: "cannot freeze a job. Use --preempt requeue.",
    Feature.GPU_SHARE: "cannot share a GPU between jobs. Ask for a whole one with --gpu 1.",
    Feature.MEMORY_LIMIT: "cannot let a job use more memory than is reserved. Leave out --memory-limit.",
    Feature.SOCKET: "cannot have a service listen on a socket. Use --listen port.",
    Feature.SIDECARS: "cannot run side-cars. Leave them out.",
    Feature.HEALTH_COMMAND: "cannot run a health command. Use --health-path, or leave it out.",
}
_FROM_TERMS = frozenset({Feature.FREEZE, Feature.GPU_SHARE, Feature.MEMORY_LIMIT})


def name_of(backend: BackendName) -> str:
    return _NAMES[backend]


def lacked_by(spec: NodeSpec, terms: Terms) -> Reason:
    features = [feature for feature in Feature if feature in spec.lacks & terms.request.place.needs]
    fix = "Name a pool whose nodes run images." if terms.app else "Leave out --image."
    sentences = (f"{_NAMES[spec.backend]} {_CANNOT[each].format(image=terms.image, fix=fix)}" for each in features)
    about = {} if {Feature.IMAGE, Feature.NO_IMAGE}.isdisjoint(features) else {"setting": "image"}
    return Reason("unsupported", " ".join(sentences), {"backend": spec.backend, "features": features, **about})


def with_needs(terms: Terms, asked: Changes) -> Terms:
    """Brings its place in line with the rest of its terms. A replica gives way by requeue, whatever it asks for."""
    request, place = terms.request, terms.request.place
    needed = {
        Feature.FREEZE: terms.preempt is Preempt.FREEZE and "replica_needs" not in asked,
        Feature.GPU_SHARE: request.gpu % WHOLE,
        Feature.MEMORY_LIMIT: terms.memory_limit,
    }
    needs = (place.needs - _FROM_TERMS).union(filter(needed.get, needed), asked.get("replica_needs", ()))
    return (
        terms if needs == place.needs else terms._replace(request=request._replace(place=place._replace(needs=needs)))
    )


def plainer_defaults(defaults: Terms, asked: Changes) -> Iterator[Terms]:
    """The defaults, then without each mix of those that a back end may lack and that nobody asked for."""
    request = defaults.request
    rounded = request._replace(gpu=request.devices * WHOLE)
    freezes = defaults.preempt is Preempt.FREEZE and "preempt" not in asked
    for chosen in dict.fromkeys((request, request if "gpu" in asked else rounded)):
        for preempt in (defaults.preempt, *[Preempt.REQUEUE] * freezes):
            for limit in dict.fromkeys((defaults.memory_limit, None)):
                yield defaults._replace(request=chosen, preempt=preempt, memory_limit=limit)
