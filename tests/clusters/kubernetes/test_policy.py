"""Mistakes in the policy's `kubernetes` section are found when it is applied, not when a pod is refused."""

import pytest

from dibs.core.reasons import Refusal
from dibs.documents.policy.spec import read_policy

MISTAKES = {
    "users: {ada: {uid: 0}}": "ada has uid 0, which only root may have",
    "default_user: {uid: 0}": "default_user has uid 0",
    "volumes: {data: {path: /data}}": "exactly one of claim, nfs",
    "volumes: {data: {path: /data, claim: a, secret: b}}": "exactly one of claim, nfs",
    "volumes: {data: {path: data, claim: a}}": "not the full path",
    "volumes: {data: {path: /data, claim: a, sub_path: ../b}}": "not a path inside the volume",
    "volumes: {data: {path: /data, nfs: files.lab}}": "files.lab:/export/home",
    "volumes: {My_Data: {path: /data, claim: a}}": "lower-case letters",
    "volumes: {a: {path: /data, claim: a}, b: {path: /data/, claim: b}}": "Two volumes have the path /data",
    "tolerations: [{key: gpu, effect: never}]": "NoSchedule",
    "privileged: true": "There is no such key",
}


@pytest.mark.parametrize(("section", "message"), MISTAKES.items())
def test_a_mistake_is_refused_in_words(section, message):
    with pytest.raises(Refusal, match=message):
        read_policy(f"kubernetes:\n  {section}\n", "policy.yaml")
