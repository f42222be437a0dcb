"""What a back end is given to run, put together from a job and what came in with its submission."""

from dibs.backends.contract import HealthCommand, Program, Rank, Sidecar, Work
from dibs.core.jobs.ids import AttemptId
from dibs.core.jobs.model import Job
from dibs.core.policy.model import Listen
from dibs.core.services.sidecars import SIDECAR_DEFAULTS
from dibs.core.state.model import State, gang_of
from dibs.documents.services.recipes import probe_in
from dibs.server.services.credentials import Credentials
from dibs.store.records import Origin


def work_for(state: State, job: Job, origin: Origin, credentials: Credentials) -> Work:
    assert job.attempt is not None
    terms, recipe, profile = job.terms, origin.recipe, state.policy.profiles.get(job.terms.profile or "")
    work = Work(
        terms.name,
        job.user,
        program_of(origin),
        job.attempt.amount,
        terms.cpu_limit,
        terms.memory_limit,
        node=job.attempt.node,
        is_housekeeping=terms.request.place.housekeeping,
        image=terms.image,
        pull_policy=terms.pull_policy,
        chosen=[*(profile.environment if profile else ()), *(recipe or {}).get("env", ())],
        gang=[_rank(state, each) for each in gang_of(state, job)],
        started=job.attempt.started,
    )
    if recipe is None:
        return work
    told = credentials.environment_of(AttemptId(job.id, job.attempt.number), terms.name)
    probe = probe_in(recipe)
    return work._replace(
        program=work.program._replace(environment={**work.program.environment, **told}),
        is_replica=True,
        sidecars=sidecars_of(origin),
        health=HealthCommand(probe.command, probe.interval, probe.timeout) if probe.command else None,
        listen=Listen(origin.listen) if origin.listen else None,
    )


def _rank(state: State, job: Job) -> Rank:
    assert job.attempt is not None
    name, node = job.attempt.node, state.nodes.get(job.attempt.node)
    return Rank(AttemptId(job.id, job.attempt.number), name, (node and node.spec.address) or name)


def program_of(origin: Origin) -> Program:
    added = origin.recipe.get("env") if origin.recipe else None
    return Program(origin.command, origin.directory, {**origin.environment, **added} if added else origin.environment)


def sidecars_of(origin: Origin) -> list[Sidecar]:
    asked = (origin.recipe or {}).get("sidecars", {})
    return [Sidecar(name, **SIDECAR_DEFAULTS | each) for name, each in asked.items()]
