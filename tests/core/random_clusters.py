"""The random events on a site with controllers, outside engines, capped pools and gangs.

`python -m tests.core.random_clusters FIRST [LAST]` plays a range of seeds, or prints the timeline of one.
"""

from dataclasses import replace

from dibs.core.admission.requests import resolve_terms
from dibs.core.events import AttemptNoted, NodeGone, NodeLost, NodeSeen, Submit
from dibs.core.jobs.model import Preempt
from dibs.core.nodes.spec import Role
from dibs.core.reasons import Reason
from dibs.core.resources import Amount, BackendName, Feature
from dibs.core.scheduling.obstacles import reason_now
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.services.events import DrainNode, ResumeNode
from dibs.core.text.units import GIB
from tests.core.random_events import Storm, main
from tests.core.random_policies import USERS
from tests.core.random_services import ServiceStorm

CONTROL_PLANES = [[], [Role.HYBRID], [Role.CONTROL], [Role.CONTROL] * 2, [Role.CONTROL, Role.HYBRID], [Role.HYBRID] * 2]
MEMBERS = [{"nodes": ["a"]}, {"nodes": ["a", "b", "x"]}, {"min_nodes": 2}, {"percent": 60}]
CAPS = [{}, {}, {"max_jobs": 1}, {"max_jobs": 3}, {"max_slots": 3}, {"max_jobs": 4, "max_slots": 4}]


class ClusterStorm(Storm):
    module = "tests.core.random_clusters"

    def some_nodes(self):
        pick = self.random.choice
        backends = pick([[BackendName.KUBERNETES], [BackendName.LOCAL], [BackendName.NOMAD, BackendName.KUBERNETES]])
        lacks = [frozenset()] * 4 + [frozenset({Feature.FREEZE, Feature.GPU_SHARE})]
        self.ranks = pick([[1], [1, 1, 1, 2], [1, 2, 3]])
        workers = [
            self.some_node(name, backend=pick(backends), lacks=pick(lacks)) for name in "abcd"[: pick([2, 3, 4])]
        ]
        return workers + [
            self.some_node(name, role=role) for name, role in zip("xy", pick(CONTROL_PLANES), strict=False)
        ]

    def some_scheduling(self):
        pick = self.random.choice
        pools = {"side": pick(MEMBERS) | pick(CAPS), "other": pick(MEMBERS) | pick(CAPS), "default": pick(CAPS)}
        control = {"cost": pick([0, 1, 1, 1, 2]), "slots_per_cpu": pick([1, 1, 2, 50])}
        return super().some_scheduling() | {"pools": pick([{"side": {}, "other": {}}, pools]), "control": control}

    def some_changes(self, most):
        pick = self.random.choice
        more = {"slots": pick([0, 1, 1, 3]), "pool": pick(["side", "other,default"]), "fallback": pick([False, True])}
        return super().some_changes(most) | {key: value for key, value in more.items() if self.random.random() < 0.3}

    def some_submission(self):
        pick = self.random.choice
        user, ranks, housekeeping = pick(USERS), pick(self.ranks), self.random.random() < 0.05
        if ranks == 1 and not housekeeping:
            return super().some_submission()
        asked = self.some_changes(pick([3, 5, 7])) | {"preempt": Preempt.NEVER}
        asked |= {"housekeeping": True} if housekeeping else {"nodes": ranks}
        after = self.some_dependencies() if self.random.random() < 0.1 else ()
        terms = resolve_terms(self.state, self.state.person(user), "job", asked)
        return Submit(self.rows.next_number, user, terms, after=after)

    def some_event(self):
        pick = self.random.choice
        if self.random.random() < 0.75:
            return super().some_event()
        spec, report = pick(list(self.largest.values())), self.some_report()
        trouble = Reason(pick(["evicted", "image_pull", "running"]), "The engine says so.")
        makers = [
            (4, lambda: replace(report, trouble=trouble, withdrawn=pick([False, True]))),
            (1, lambda: AttemptNoted(report.job, report.attempt, trouble)),
            (2, lambda: NodeLost(pick([*self.state.controllers, spec.name]), "It is not ready.")),
            (0 if spec.controls else 1, lambda: NodeGone(spec.name)),
            (1, lambda: NodeSeen(replace(spec, others=Amount(pick([500, 2000]), pick([0, 3 * GIB]))))),
            (1, lambda: NodeSeen(replace(spec, most_jobs=pick([0, 1, 2])))),
            (0.5, lambda: NodeSeen(replace(spec, closed="It is cordoned."))),
            (4, lambda: NodeSeen(spec)),
            (1, lambda: DrainNode(spec.name, "ada", pick([None, 0, 15]))),
            (2, lambda: ResumeNode(pick([*self.state.drains, spec.name]))),
        ]
        weights, makers = zip(*makers, strict=True)
        return self.random.choices(makers, weights)[0]()

    def checked_pass(self):
        decisions = super().checked_pass()
        state = self.state
        room = max((node.free.slots for node in state.controllers.values() if node.reachable), default=-1)
        for lost in (node for node in state.controllers.values() if not node.reachable):
            orphans = [job for job in lost.controlled.values() if job.live.backend is not BackendName.LOCAL]
            assert all(max(1, state.policy.control.cost * job.terms.nodes) > room for job in orphans), "not adopted"
        return decisions

    def check_nothing_was_missed(self):
        super().check_nothing_was_missed()
        outlooks = Outlooks(self.state)
        assert all(reason_now(self.state, job, outlooks).code != "next" for job in self.state.queue.heads())

    def check_everything_finishes(self):
        for name in list(self.state.drains):
            self.send(ResumeNode(name))
        super().check_everything_finishes()


class ClusterServiceStorm(ClusterStorm, ServiceStorm):
    """With worker pools among it all."""


if __name__ == "__main__":
    main(ClusterStorm)
