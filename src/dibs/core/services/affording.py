"""Whether so many replicas could ever run at once. Jobs end, so only the owner's other services count against it."""

from collections.abc import Iterable

from dibs.core.accounting.ledger import Tally
from dibs.core.admission.terms import describe_figure
from dibs.core.jobs.model import Preempt, Terms
from dibs.core.reasons import Refusal, listing
from dibs.core.services.model import MOST_REPLICAS, Autoscale, Service
from dibs.core.state.model import State
from dibs.core.text.units import format_count


def check_count(replicas: int, autoscale: Autoscale | None) -> None:
    if not 0 <= replicas <= MOST_REPLICAS:
        raise Refusal("invalid", f"A service has 0 to {MOST_REPLICAS} replicas, not {replicas}.")
    if autoscale is not None and not autoscale.least <= replicas <= autoscale.most:
        message = f"It autoscales from {autoscale.least} to {autoscale.most} replicas, so it cannot have {replicas}."
        raise Refusal("invalid", f"{message} Change --min-replicas or --max-replicas with `dibs service update`.")


def check_quotas(state: State, service: Service, replicas: int, services: Iterable[Service]) -> None:
    owner, terms = service.owner, service.revision.terms
    others = [
        other
        for other in services
        if other.owner == owner and other.id != service.id and other.revision.terms.preempt is Preempt.NEVER
    ]
    for account in state.accounts_of(owner).capped:
        for resource, quota in account.quota.items():
            kept = {other.name: other.wanted * _need(other.revision.terms, resource) for other in others}
            each, left = _need(terms, resource), quota.value - sum(kept.values())
            if not (each and replicas) or each * replicas <= left:
                continue
            most, keepers = max(0, int(left // each)), sorted(name for name, amount in kept.items() if amount)
            message = (
                f"{format_count(replicas, 'replica')} would need {describe_figure(resource, each * replicas)}, but the "
                f"quota of {account.label} is {describe_figure(resource, quota.value)}"
            )
            if keepers:
                message += f", with {describe_figure(resource, sum(kept.values()))} wanted by {listing(keepers)}"
            message += f". The most that it allows is {most}."
            raise Refusal("over_limit", message, resource=resource, most_replicas=most, rule=quota.source)


def _need(terms: Terms, resource: str) -> int:
    return Tally(*terms.request[:3], 1).of(resource)
