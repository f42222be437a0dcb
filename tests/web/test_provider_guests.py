"""People whom a site with a cluster lets in by their groups alone."""

import json
import socket
from contextlib import closing

import pytest

from dibs import DibsError
from tests.auth.stand_in import SECRET, StandIn
from tests.web.provider.visiting import client_with_new_token, is_signed_in, provider_flags, sign_in

POLICY = 'oidc: {identity_claim: email, guests: ["oidc:lab"], token_lifetime: none, accounts: {%s}}'


@pytest.fixture
def kubeconfig(tmp_path):
    """Of a cluster that is away. Signing in does not need it."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        clusters = [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{deaf.getsockname()[1]}"}}]
        contexts = [{"name": "c", "context": {"cluster": "c", "user": "u"}}]
        config = {"clusters": clusters, "contexts": contexts, "users": [{"name": "u", "user": {"token": "t"}}]}
        (path := tmp_path / "kubeconfig").write_text(json.dumps(config | {"current-context": "c"}))
        yield path


def test_a_guest_is_in_for_as_long_as_the_provider_and_the_policy_both_say_so(kubeconfig, fresh):
    with closing(StandIn()) as provider:
        flags = "--shared", "--kubernetes", kubeconfig, *provider_flags(provider.issuer, "https://dibs.test")
        url = fresh.json("server", "start", *flags, env={"DIBS_OIDC_CLIENT_SECRET": SECRET})["url"]
        fresh.client.apply_policy(POLICY % "")
        kim, lee = (sign_in(provider, url, f"{name}@lab.test", groups=["lab"]) for name in ("Kim", "lee"))
        assert all(name.startswith("__Host-") for name in kim.cookies)

        with client_with_new_token(kim) as client:
            assert [(each["user"], each["expires"]) for each in client.tokens()] == [("kim@lab.test", None)]
            assert sign_in(provider, url, "kim@lab.test", groups=["alumni"]).arrival.status == 403
            assert (is_signed_in(kim), is_signed_in(lee)) == (False, True)
            with pytest.raises(DibsError, match="revoked"):
                client.tokens()

        fresh.client.apply_policy(POLICY % "lee@lab.test: nobody")
        assert not is_signed_in(lee)
