"""A command that exits with 0 when it is told to stop has not succeeded, however late its pod is first seen."""

import json

import pytest

from dibs.backends.kubernetes.attempts.endings import STOPPED, ending_of, not_created
from dibs.backends.kubernetes.connection.api import Refused
from dibs.backends.kubernetes.names import VERDICT
from dibs.backends.kubernetes.states import read_state
from dibs.core.jobs.ids import AttemptId, JobId

ATTEMPT = AttemptId(JobId(1), 1)


def pod(due=None, grace=0, *, has_ended=True, observed=0, **annotations):
    """Its command exits with 0 at 12:01:00. `due` is its deletionTimestamp."""
    metadata = {"name": "a", "namespace": "a", "uid": "a", "resourceVersion": "1", "annotations": annotations}
    metadata["generation"] = 2 if due else 1
    if due:
        metadata |= {"deletionTimestamp": f"2026-01-01T{due}Z", "deletionGracePeriodSeconds": grace}
    state = {"terminated": {"exitCode": 0, "finishedAt": "2026-01-01T12:01:00Z"}} if has_ended else {"running": {}}
    status = {"phase": "Succeeded" if has_ended else "Running", "observedGeneration": observed}
    status["containerStatuses"] = [{"name": "main", "state": state}]
    return read_state(json.dumps({"metadata": metadata, "spec": {"nodeName": "a"}, "status": status}))


CASES = {
    "seen being deleted, and then deleted again by its kubelet": (
        pod("12:01:27", 30, has_ended=False),
        pod("12:05:00"),
        "evicted",
    ),
    "seen to end, and cleared away at once": (pod(), pod("12:01:01"), "succeeded"),
    "it had ended on a silent node when it was deleted": (
        pod("12:03:00", 30, has_ended=False),
        pod("12:05:00", observed=2),
        "succeeded",
    ),
    "unseen, and its kubelet knew of the deletion": (None, pod("12:05:00", observed=2), "evicted"),
    "unseen, and its kubelet did not": (None, pod("12:01:01", observed=1), "succeeded"),
    "unseen on an older cluster, and deleted soon after": (None, pod("12:01:02"), "evicted"),
    "unseen on an older cluster, and deleted long after": (None, pod("12:05:00"), "succeeded"),
    "stopped by a server that then died": (None, pod("12:05:00", **{VERDICT: STOPPED.text}), "interrupted"),
}


@pytest.mark.parametrize(("first", "last", "outcome"), CASES.values(), ids=CASES)
def test_a_deleted_pod_has_succeeded_only_if_it_surely_ended_first(first, last, outcome):
    ending = ending_of(ATTEMPT, last, first or last, None)
    assert (ending.trouble.code if ending.trouble else "interrupted" if ending.interrupted else "succeeded") == outcome


def test_a_quota_that_has_not_been_counted_yet_does_not_fail_a_job():
    refusal = Refused(403, "Forbidden", 'pods "a" is forbidden: status unknown for quota: lab, resources: cpu')
    assert not_created(ATTEMPT, refusal).withdrawn
