"""Webhooks among several people."""

import json

import pytest
from standardwebhooks import WebhookVerificationError

from dibs import DibsError
from tests.webhooks.receiver import Receiver, outcomes


def test_a_webhook_and_its_secret_are_its_owners_alone(lab):
    ada, bo, root = lab.as_user(lab.ada), lab.as_user(lab.bo), lab.site
    with Receiver() as receiver:
        groups, url = f"groups: {{imaging: {{admins: [{lab.bo}]}}}}", f"{receiver.url}/hunter2"
        root.client.apply_policy(f"{groups}\nwebhooks: {{allowed: ['{receiver.url}']}}")
        job = ada.submit(["true"], webhook=url)
        outcomes(ada.client, job)

    (call,), secret = receiver.calls, ada.client.webhook_secret(url)["secret"]
    assert call.verified(secret)["data"]["webhook"] == ada.client.jobs(all=True)[-1]["webhook"] == url
    for other in (bo, root):
        seen = [other.client.job(job), other.client.jobs(all=True), other.client.events(job), other.client.audit()]
        assert "hunter2" not in json.dumps(seen)
        with pytest.raises(WebhookVerificationError):
            call.verified(other.client.webhook_secret(url)["secret"])
    logs = "".join((root.home / name).read_text() for name in ("server.log", "events.jsonl"))
    assert "hunter2" not in logs
    assert secret.removeprefix("whsec_") not in logs

    with pytest.raises(DibsError, match="Only a site administrator"):
        bo.client.webhook_secret(url, every_job=True)
    with pytest.raises(DibsError, match="this changes webhooks"):
        bo.client.apply_policy(f"{groups}\nwebhooks: {{allowed: ['https://other.test']}}")
