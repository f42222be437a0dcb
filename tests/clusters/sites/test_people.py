"""Shared servers on Kubernetes: one that root starts, and one that an ordinary account does, as in the Helm chart."""

import os
import shutil

import pytest

from dibs import Client
from tests.shared.lab import open_lab

WHO = ["sh", "-c", "id -u"]


@pytest.fixture(scope="module")
def lab():
    with open_lab() as opened:
        yield opened


def run_with_a_token(admin, user):
    token = admin.dibs("token", "create", "--as", user).stdout.strip()
    with Client(admin.json("server", "status")["url"], token=token) as client:
        job = client.wait(client.submit(WHO, cpu=0.1)["id"])
        assert (job["user"], job["state"]) == (user, "succeeded")
        return int(b"".join(client.logs(job["id"])))


def test_after_giving_up_root_it_runs_each_pod_as_its_submitter(lab, kubernetes):
    ada = lab.as_user(lab.ada)
    for _ in range(2):  # The second start finds a folder that is no longer root's.
        lab.site.dibs("server", "stop")
        lab.site.start("--kubernetes", kubernetes.kubeconfig, "--role", "control", policy=kubernetes.policy)
        assert ada.dibs("run", "--cpu", "0.1", "--", *WHO).stdout == f"{ada.account.pw_uid}\n"
    assert run_with_a_token(lab.site, "no-account") == 65534
    assert ada.shell(f"ls {lab.site.home}/cluster-logs/kubernetes").returncode != 0


def test_it_need_not_be_root_to_share_a_cluster(lab, kubernetes):
    cy = lab.as_user(lab.cy)
    cy.environment["DIBS_HOME"] = str(cy.work / "not/made/yet")
    os.chown(kubeconfig := shutil.copy(kubernetes.kubeconfig, cy.work), cy.account.pw_uid, -1)
    cy.dibs("server", "start", "--shared", "--kubernetes", kubeconfig)
    try:
        (cy.work / "policy.yaml").write_text(kubernetes.policy)
        cy.dibs("policy", "apply", "policy.yaml")
        assert run_with_a_token(cy, "no-account") == 65534
        assert cy.dibs("run", "--housekeeping", "--cpu", "0.1", "--", *WHO).stdout == f"{cy.account.pw_uid}\n"
    finally:
        cy.dibs("server", "stop")
