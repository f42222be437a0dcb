"""How what is ours is named and labelled."""

from dibs.core.jobs.ids import AttemptId

# Labels.
SITE, JOB, ATTEMPT, PLACEHOLDER = "dibs/site", "dibs/job", "dibs/attempt", "dibs/placeholder"
# Annotations.
USER, NAME, DEVICES, VERDICT, NUDGE = "dibs/user", "dibs/name", "dibs/gpus", "dibs/verdict", "dibs/nudge"

FINALIZER = "dibs/until-released"
MAIN = "main"
PORT = 8888  # Each pod has an address of its own, so one port serves them all.


def pod_name(site: str, attempt: AttemptId) -> str:
    return f"dibs-{site}-{str(attempt.job).replace('_', '-')}-a{attempt.attempt}"


def labels_of(site: str, attempt: AttemptId) -> dict[str, str]:
    return {"app.kubernetes.io/managed-by": "dibs", SITE: site, JOB: str(attempt.job), ATTEMPT: str(attempt.attempt)}


def sidecar_container(name: str) -> str:
    return f"{name}-sidecar"


def peers_name(site: str, first_rank: AttemptId) -> str:
    return f"{pod_name(site, first_rank)}-peers"
