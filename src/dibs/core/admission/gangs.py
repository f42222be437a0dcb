"""What may be asked of a gang."""

from dibs.core.accounting.accounts import accounts_for
from dibs.core.accounting.ledger import Tally
from dibs.core.admission.offers import Offer
from dibs.core.admission.terms import describe_figure
from dibs.core.jobs.model import Preempt, Terms
from dibs.core.reasons import Refusal
from dibs.core.state.model import State


def check_gang(state: State, offer: Offer, terms: Terms) -> None:
    """A rule's max is for each rank, and a quota for them all."""
    if terms.nodes == 1:
        return
    if terms.preempt is not Preempt.NEVER:
        raise Refusal(
            "unsupported", f"A gang does not give way, so it cannot have --preempt {terms.preempt}. Leave that out."
        )
    if Preempt.NEVER not in (modes := offer.limits.preempt).value:
        message = f"A gang does not give way, and {modes.source} has all of {offer.person.name}'s jobs do so."
        raise Refusal("not_permitted", f"{message} Leave out --nodes.", rule=modes.source)
    if terms.request.place.housekeeping:
        raise Refusal("invalid", "Housekeeping runs on one node. Leave out --nodes.")
    each = Tally(*terms.request[:3], 1)
    for account in accounts_for(state.policy, offer.person).capped:
        for resource, quota in account.quota.items():
            if each.of(resource) <= quota.value < (total := each.of(resource) * terms.nodes):
                most = quota.value // each.of(resource)
                message = f"{terms.nodes} ranks would need {describe_figure(resource, total)}, but the quota of "
                message += (
                    f"{account.label} is {describe_figure(resource, quota.value)}. The most that it allows is {most}."
                )
                raise Refusal("over_quota", message, most_nodes=most, rule=quota.source)
