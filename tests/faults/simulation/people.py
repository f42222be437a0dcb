"""Users and an administrator. They ask again until they get an answer, and note what they were told."""

import asyncio
import json

from dibs.core.events import Cancel, Resume, Retry, Suspend, Update
from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.jobs.model import Priority
from dibs.core.reasons import Refusal
from dibs.core.services.events import DrainNode, PushDemand, ResumeNode, Scale, StopService
from dibs.core.text.units import GIB
from dibs.documents.jobs.spec import JobSpec
from dibs.documents.services.spec import ServiceChange
from dibs.server.auth.access import Caller
from dibs.server.jobs import steering, submitting
from dibs.server.services import declaring, operating
from tests.faults.simulation.ledger import GROUP, USERS
from tests.faults.simulation.server import NoAnswer

ADMIN = Caller("admin", is_admin=True)
# Each has room for the largest job, so all that is accepted can run in the end.
QUOTAS = [{}, {"cpu": 2}, {"cpu": 3, "gpu": 1}, {"jobs": 2}, {"memory": 4 * GIB}]
SURROUNDINGS = {"directory": "/", "environment": {"PATH": "/bin"}}


async def ask(world, server, what, request, *details):
    """The answer, or the refusal."""
    while True:
        try:
            answer = await server.call(request)
        except NoAnswer:
            world.counts["asked again"] += 1
            await asyncio.sleep(world.pick([0.5, 2, 5]))
        except Refusal as refusal:
            world.note(f"{what} refused", *details, refusal.reason.message)
            return refusal
        else:
            world.note(what, *details)
            return answer


class People:
    def __init__(self, world, ledger, machines, server):
        self.world, self.ledger, self.machines, self.server = world, ledger, machines, server
        self.services, self.suspended, self.drained = {}, {}, {}
        self.forced = set()  # The names of services and nodes on which somebody has set a deadline.
        self._may_force = world.chance(0.3)
        self._one_policy_at_a_time = asyncio.Lock()

    async def work_for(self, seconds):
        world = self.world
        on_jobs = [self.submit] * 5 + [self.steer] * 3
        on_services = [self.declare, self.declare, self.operate, self.operate, self.operate]
        deeds = [*world.pick([on_jobs, on_jobs + on_services, on_services + [self.submit] * 2]), self.administer]
        if world.chance(0.8):
            await self.apply_policy()
        tasks = []
        while world.loop.time() < seconds:
            tasks.append(world.start(world.pick(deeds)()))
            await asyncio.sleep(world.pick([0, 0, 0.005, 1, 2, 4]))
        await asyncio.wait(tasks) if tasks else None

    async def wind_up(self):
        """They undo only what would keep work waiting by their own wish."""
        for job in self.suspended:
            await self._steer(Resume(job, "admin"))
        for node in self.drained:
            await self._ask("resume node", lambda writer, node=node: writer.send(ResumeNode(node)), node)
        for service in self.services.values():
            await self._stop(service, None)

    async def submit(self):
        world, pick = self.world, self.world.pick
        asked = self._some_terms() | {"command": ["work", str(pick([0, 1, 3, 8, 20])), pick("0001")]}
        asked |= self._some_of(retries=[1, 2], time_limit=["2s", "10s"], delay=["5s"])
        shape = pick(
            [{}] * 5 + [{"array": "0-2"}, {"array": "0-3%2"}, {"nodes": 2, "cpu": 1, "gpu": 0, "preempt": "never"}]
        )
        if (earlier := self._accepted_jobs()) and world.chance(0.2):
            asked["after"] = [f"{pick(earlier).number}{pick(['', '', ':ended', ':failed'])}"]
        name, user = f"job{len(self.ledger.wishes)}", pick(USERS)
        spec = JobSpec.model_validate({"name": name, **asked, **shape, **SURROUNDINGS})
        tasks, limit = spec.array or (range(spec.nodes) if spec.nodes else [NO_TASK], None)
        wish = self.ledger.wish(name, user, tasks=tuple(tasks), is_gang=bool(spec.nodes))
        wish.at_once, wish.may_be_cancelled = limit or wish.at_once, bool(spec.after)
        answer = await self._ask(
            "submit", lambda writer: submitting.submit(writer, Caller(user), spec, name), name, user, asked | shape
        )
        if not isinstance(answer, Refusal):
            self.ledger.accepted(wish, answer[0].number)

    async def steer(self):
        if not (accepted := self._accepted_jobs()):
            return
        pick, wish = self.world.pick, self.world.pick(accepted[-4:])
        job = JobId(wish.number, NO_TASK if wish.is_gang else pick([NO_TASK, pick(wish.tasks)]))
        changes = pick([{"priority": pick(list(Priority))}, {"time_limit": 5}, {"cpu": 1000}])
        retry = Retry(job, "admin", running_too=self.world.chance(0.5))
        event = pick([Cancel(job, "admin"), Suspend(job, "admin"), retry, Update(job, "admin", changes)])
        wish.may_be_cancelled |= isinstance(event, Cancel)
        wish.may_be_retried |= isinstance(event, Retry)
        if isinstance(event, Suspend):
            self.suspended[job] = None
        answer = await self._steer(event)
        if isinstance(event, Cancel) and not isinstance(answer, Refusal):
            alive = (each.job for each in self.machines.alive if each.job.number == job.number)
            wish.must_be_cancelled.update(each for each in alive if job.task in (NO_TASK, each.task))
        elif isinstance(event, Suspend) and self.world.chance(0.7):
            await asyncio.sleep(pick([0, 2, 8]))
            await self._steer(Resume(job, "admin"))

    async def declare(self):
        pick = self.world.pick
        name, user = pick([("pool", "ada"), ("pool", "ada"), ("crew", "cy")])
        count = pick([{"replicas": 1}, {"replicas": 2}, {"replicas": 3}, {"max_replicas": 2, "cooldown": "5s"}])
        asked = self._some_terms() | count | {"cpu": pick([0.5, 1]), "command": ["serve"]}
        change, deadline = ServiceChange.model_validate(asked), self._some_deadline(name)
        wish = declaring.Wish(declaring.Verb.APPLY, user, name, change.asked(), **SURROUNDINGS, deadline=deadline)
        self.ledger.wish(name, user)
        answer = await self._ask(
            "declare", lambda writer: declaring.declare(writer, Caller(user), wish), name, asked, deadline
        )
        if not isinstance(answer, Refusal):
            service = self.services.setdefault(name, answer[0])
            self.ledger.accepted(self.ledger.wishes[name], service)

    async def operate(self):
        if not self.services:
            await self.declare()
            return
        pick = self.world.pick
        name, service = pick(list(self.services.items()))
        kind = pick(["scale", "scale", "scale", "demand", "replace", "stop"])
        replicas = [each.id.job for each in self.machines.alive.values() if each.work.name == name]
        if kind == "stop":
            await self._stop(service, self._some_deadline(name))
        elif kind == "demand":
            demand = PushDemand(service, pick([0, 1, 5]))
            await self._ask("demand", lambda writer: operating.push_demand(writer, demand), demand)
        elif kind == "replace" and replicas:
            await self._steer(Cancel(pick(replicas), "admin"))
        else:
            scale = Scale(service, "admin", pick([0, 1, 1, 2, 3]), deadline=self._some_deadline(name))
            await self._ask("scale", lambda writer: operating.scale(writer, ADMIN, scale, dry_run=False), scale)

    async def administer(self):
        if self.world.chance(0.4):
            await self.apply_policy()
            return
        node = self.world.pick(list(self.machines.nodes))
        self.drained[node], drain = None, DrainNode(node, "admin", self._some_deadline(node))
        await self._ask("drain", lambda writer: writer.send(drain), drain)
        await asyncio.sleep(self.world.pick([1, 8]))
        if self.world.chance(0.7):
            await self._ask("resume node", lambda writer: writer.send(ResumeNode(node)), node)

    async def apply_policy(self):
        pick, ledger = self.world.pick, self.ledger
        own, shared = pick(QUOTAS), pick(QUOTAS)
        policy = {
            "scheduling": pick(
                [{"quantum": "3s", "grace": "2s"}, {"quantum": "10s", "max_wait": "15s", "grace": "5s"}]
            ),
            "groups": {"lab": {"members": GROUP, "quota": shared}},
            "rules": [{"for": "everyone", "quota": own}],
        }
        text = json.dumps(policy)

        async def request(_):
            latest = await self.server.policies.read_latest(ADMIN)
            return await self.server.policies.apply(ADMIN, text, "policy", latest.version, dry_run=False)

        async with self._one_policy_at_a_time:
            ledger.quotas.append({tuple(GROUP): shared} | {(user,): own for user in USERS})
            if not isinstance(await self._ask("policy", request, text), Refusal):
                ledger.accepted_policy, ledger.accepted_text = len(ledger.quotas) - 1, text

    def _accepted_jobs(self):
        return [each for each in self.ledger.wishes.values() if each.number and each.tasks]

    def _some_of(self, **choices):
        return {key: self.world.pick(each) for key, each in choices.items() if self.world.chance(0.25)}

    def _some_terms(self):
        pick = self.world.pick
        terms = {"cpu": pick([0.5, 1, 1, 2]), "memory": pick([GIB // 2, GIB, 2 * GIB])}
        terms["preempt"] = pick(["never", "freeze", "requeue"])
        return terms | self._some_of(gpu=[0.5, 1], priority=["low", "high"])

    def _some_deadline(self, name):
        if not (self._may_force and self.world.chance(0.4)):
            return None
        self.forced.add(name)
        return self.world.pick([0, 4])

    async def _steer(self, event):
        return await self._ask(type(event).__name__.lower(), lambda writer: steering.steer(writer, ADMIN, event), event)

    async def _stop(self, service, deadline):
        event = StopService(service, "admin", deadline)
        await self._ask("stop service", lambda writer: operating.stop(writer, ADMIN, event), event)

    async def _ask(self, what, request, *details):
        return await ask(self.world, self.server, what, request, *details)
