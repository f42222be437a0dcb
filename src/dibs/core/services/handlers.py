"""Sends each event about services to the code that deals with it."""

from typing import assert_never

from dibs.core.nodes import draining
from dibs.core.services import events, leases, operating, watching
from dibs.core.state.model import State


def handle_service_event(state: State, event: events.ServiceEvent) -> None:
    match event:
        case events.TakeLease():
            leases.take(state, event)
        case events.RenewLease():
            leases.renew(state, event)
        case events.EndLease():
            leases.end(state, event)
        case events.Retire():
            leases.retire(state, event)
        case events.Observed():
            watching.observed(state, event)
        case events.Checked():
            watching.checked(state, event)
        case events.SidecarEnded():
            watching.sidecar_ended(state, event)
        case events.Declare():
            operating.declare(state, event)
        case events.Scale():
            operating.scale(state, event)
        case events.StopService():
            operating.stop(state, event)
        case events.PushDemand():
            operating.push_demand(state, event)
        case events.Share():
            operating.share(state, event)
        case events.MarkReplica():
            operating.mark(state, event)
        case events.DrainNode():
            draining.drain(state, event)
        case events.ResumeNode():
            draining.resume(state, event)
        case _:
            assert_never(event)
