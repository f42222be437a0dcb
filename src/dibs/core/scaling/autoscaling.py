"""Following demand: up at once, and down only to the most that was needed during a whole cool-down."""

import math

from dibs.core.reasons import Reason
from dibs.core.scaling.moves import set_wanted
from dibs.core.services import Autoscale, Lull, Service
from dibs.core.state import State
from dibs.core.units import format_count


def follow_demand(state: State, service: Service) -> None:
    autoscale = service.settings.autoscale
    if autoscale is None or service.stopped:
        return
    if service.manual_until is not None and state.now < service.manual_until:
        state.review_at(service.manual_until, service)
        return
    needed, because = _needed(service, autoscale)
    lull = None
    if needed < service.wanted:
        lull = service.lull or Lull(state.now, needed)
        lull = lull._replace(peak=max(lull.peak, needed))
    if lull != service.lull:
        service.lull = lull
        state.touch_service(service)
    if lull is not None and state.now < lull.since + autoscale.cooldown:
        state.review_at(lull.since + autoscale.cooldown, service)
    elif needed != service.wanted:
        wanted = lull.peak if lull else needed
        message = f"Autoscaling took it from {service.wanted} to {wanted}: {because}."
        set_wanted(state, service, wanted, Reason("autoscaled", message, {"from": service.wanted, "to": wanted}))
        follow_demand(state, service)  # A further lull may begin here.


def _needed(service: Service, autoscale: Autoscale) -> tuple[int, str]:
    signals = []
    if service.demand is not None:
        signals.append((service.demand / autoscale.per_replica, f"the demand is {service.demand:g}"))
    if autoscale.busy_share is not None:
        busy = sum(job.busy for job in service.replicas.values())
        signals.append((busy / autoscale.busy_share, f"it has {format_count(busy, 'busy replica')}"))
    needed, because = max(signals, default=(service.wanted, ""))
    return max(autoscale.least, math.ceil(round(min(needed, autoscale.most), 6))), because
