"""What a back end is given to run, put together from a job and what came in with its submission."""

from dibs.backends.contract import HealthCommand, Program, Sidecar, Work
from dibs.core.jobs import AttemptId, Job
from dibs.core.policy.model import Listen
from dibs.core.sidecars import SIDECAR_DEFAULTS
from dibs.documents.recipes import probe_in
from dibs.server.services.credentials import Credentials
from dibs.store.records import Origin


def work_for(job: Job, origin: Origin, credentials: Credentials) -> Work:
    assert job.attempt is not None
    terms, recipe = job.terms, origin.recipe
    work = Work(terms.name, job.user, program_of(origin), job.attempt.amount, terms.cpu_limit, terms.memory_limit)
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


def program_of(origin: Origin) -> Program:
    added = origin.recipe.get("env") if origin.recipe else None
    return Program(origin.command, origin.directory, {**origin.environment, **added} if added else origin.environment)


def sidecars_of(origin: Origin) -> list[Sidecar]:
    asked = (origin.recipe or {}).get("sidecars", {})
    return [Sidecar(name, **SIDECAR_DEFAULTS | each) for name, each in asked.items()]
