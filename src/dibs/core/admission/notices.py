"""What a person is told when their job does not get a default."""

from collections.abc import Iterator

from dibs.core.admission.offers import Offer
from dibs.core.admission.terms import describe_figure, figures_of
from dibs.core.events import Changes
from dibs.core.jobs.model import Preempt, Terms
from dibs.core.resources import RESOURCES


def cuts_in(offer: Offer, terms: Terms, asked: Changes) -> list[str]:
    """A sentence for each default that the policy sets and the job does not get."""
    return [*_stand_ins(offer, terms, asked), *_cuts(offer, terms, asked)]


def _stand_ins(offer: Offer, terms: Terms, asked: Changes) -> Iterator[str]:
    modes = offer.limits.preempt.value
    by_default = "preempt" not in asked and Preempt.NEVER not in modes and modes[:1] == (Preempt.FREEZE,)
    if by_default and terms.preempt is Preempt.REQUEUE:
        yield "It cannot be frozen where it would run, so it gives way by requeue."
    if "gpu" not in asked and 0 < offer.default["gpu"].value < terms.request.gpu:
        yield "GPUs cannot be shared where it would run, so it gets a whole one."


def _cuts(offer: Offer, terms: Terms, asked: Changes) -> list[str]:
    figures = figures_of(terms)
    return [
        f"It gets {describe_figure(name, figures[name])}. The default of {default.source} is "
        f"{describe_figure(name, default.value)}, which is more than may be had here."
        for name in RESOURCES
        if (default := offer.limits.default[name]).closeness >= 0 and figures[name] < default.value
        if name not in asked and f"{name}_limit" not in asked and not offer.default[name].needed
    ]
