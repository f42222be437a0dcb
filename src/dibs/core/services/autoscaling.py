"""Following demand: up at once, and down only to the most that was needed during a whole cool-down."""

import math

from dibs.core.reasons import Reason
from dibs.core.services.model import Autoscale, Load, Lull, Service
from dibs.core.services.moves import set_wanted
from dibs.core.state.model import State

AVERAGED_OVER = 5  # Seconds. A worker that looks into an empty queue is busy for an instant, and should not count.
STEP = 0.25  # Of a replica: the average is rounded to this, so that it comes to rest.


def follow_demand(state: State, service: Service) -> None:
    autoscale = service.settings.autoscale
    if autoscale is None or service.stopped:
        return
    needed, because = _needed(state, service, autoscale)
    if service.manual_until is not None and state.now < service.manual_until:
        state.review_at(service.manual_until, service)
        return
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


def _needed(state: State, service: Service, autoscale: Autoscale) -> tuple[int, str]:
    signals = []
    if service.demand is not None:
        signals.append((service.demand / autoscale.per_replica, f"the demand is {service.demand:g}"))
    if autoscale.busy_share is not None:
        busy = _busy_lately(state, service)
        signals.append((busy / autoscale.busy_share, f"{busy:g} of its replicas have been busy on average"))
    needed, because = max(signals, default=(service.wanted, ""))
    return max(autoscale.least, math.ceil(round(min(needed, autoscale.most), 6))), because


def _busy_lately(state: State, service: Service) -> float:
    busy = sum(job.busy for job in service.replicas.values())
    last = service.load or Load(state.now, busy, busy)
    average = last.busy + (last.average - last.busy) * math.exp((last.at - state.now) / AVERAGED_OVER)
    service.load = Load(state.now, busy, average)
    rounded = round(average / STEP) * STEP
    if rounded != busy:
        state.review_at(state.now + 1, service)
    return rounded
