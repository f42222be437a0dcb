"""The flow between the server and a provider, and each way in which it is refused."""

import asyncio
import json
import socket
import threading
import time
from contextlib import closing
from functools import partial
from urllib.parse import parse_qs, urlsplit

import pytest
from joserfc import jwt
from joserfc.jwk import OctKey, RSAKey

from dibs.core.policy.oidc import Oidc
from dibs.core.reasons import Refusal
from dibs.server.auth.challenges import LIFETIME, Challenges
from dibs.server.auth.claims import are_enough
from dibs.server.auth.exchange import Exchange
from dibs.server.auth.settings import ProviderSettings
from tests.auth.stand_in import CLIENT, SECRET, StandIn, encoded, new_key

CHALLENGES = Challenges(b"the site's key")
CONFIGURATION = "/.well-known/openid-configuration"


@pytest.fixture(scope="module")
def _provider():
    with closing(StandIn()) as provider:
        yield provider


@pytest.fixture
def provider(_provider):
    _provider.reset()
    return _provider


def exchange_with(issuer, secret=SECRET, **options):
    return Exchange(ProviderSettings(issuer, CLIENT, secret, ("openid", "email")), "https://dibs.test/back", **options)


def sign_in(provider, exchange=None, answer=None, **claims):
    exchange, challenge = exchange or exchange_with(provider.issuer), CHALLENGES.issue("browser", 0)

    async def both_halves():
        approved = provider.approve(await exchange.authorization_url(challenge), **claims)
        return await exchange.claims(challenge, approved | (answer or {}), partial(are_enough, Oidc()))

    return asyncio.run(both_halves())


def test_the_browser_is_sent_off_with_state_nonce_and_the_hash_of_a_verifier(provider):
    provider.configuration = {"authorization_endpoint": f"{provider.issuer}/authorization?tenant=lab"}
    challenge = CHALLENGES.issue("browser", 0)
    address = asyncio.run(exchange_with(provider.issuer).authorization_url(challenge))

    assert {name: value for name, (value,) in parse_qs(urlsplit(address).query).items()} == {
        "tenant": "lab",
        "response_type": "code",
        "client_id": CLIENT,
        "redirect_uri": "https://dibs.test/back",
        "scope": "openid email",
        "state": challenge.state,
        "nonce": challenge.nonce,
        "code_challenge": challenge.verifier_hash,
        "code_challenge_method": "S256",
    }
    assert challenge.verifier not in address


def test_a_state_is_good_only_in_its_browser_on_its_site_and_for_a_while():
    challenge = CHALLENGES.issue("browser", 100)
    state, postponed = challenge.state, f"9{challenge.state}"

    assert Challenges(b"the site's key").recall("browser", state, 100 + LIFETIME - 1) == challenge
    for browser, sent in (
        ("other", state),
        ("", state),
        ("browser", postponed),
        ("browser", ""),
        ("browser", f"{state}é"),
    ):
        with pytest.raises(Refusal, match="did not begin in this browser"):
            CHALLENGES.recall(browser, sent, 100)
    with pytest.raises(Refusal, match="did not begin in this browser"):
        Challenges(b"another site's").recall("browser", state, 100)
    with pytest.raises(Refusal, match="took more than 15 minutes"):
        CHALLENGES.recall("browser", state, 100 + LIFETIME)


def test_userinfo_is_asked_only_for_what_the_id_token_lacks(provider):
    provider.userinfo = {"groups": ["late"]}

    assert [each["groups"] for each in sign_in(provider, groups=["early"])] == [["early"]]
    assert [each.get("groups") for each in sign_in(provider)] == [None, ["late"]]
    provider.configuration = {"userinfo_endpoint": None}
    assert [each["sub"] for each in sign_in(provider)] == ["u1"]


def test_a_new_key_works_at_once_and_a_withdrawn_one_no_longer(provider):
    exchange, old = exchange_with(provider.issuer), provider.key
    sign_in(provider, exchange)
    provider.key = RSAKey.generate_key(2048, auto_kid=True)

    provider.sign = lambda claims: jwt.encode({"alg": "RS256", "kid": provider.key.kid}, claims, provider.key)
    assert sign_in(provider, exchange)[0]["sub"] == "u1"
    provider.sign = lambda claims: jwt.encode({"alg": "ES256", "kid": old.kid}, claims, old)
    with pytest.raises(Refusal, match="none of the provider's keys"):
        sign_in(provider, exchange)
    assert provider.asked.count(CONFIGURATION) == 1


def test_other_ways_for_a_client_to_prove_itself(provider):
    provider.configuration = {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    assert sign_in(provider)[0]["sub"] == "u1"
    provider.secret = ""
    assert sign_in(provider, exchange_with(provider.issuer, secret=""))[0]["sub"] == "u1"


def test_an_issuer_may_end_in_a_slash(provider):
    provider.configuration = {"issuer": (spelt := f"{provider.issuer}/")}
    assert sign_in(provider, answer={"iss": spelt}, iss=spelt)[0]["iss"] == spelt


WRONG_CLAIMS = {
    "nonce": ({"nonce": "stale"}, "belongs to another sign-in"),
    "no nonce": ({"nonce": None}, "lacks the claim nonce"),
    "audience": ({"aud": "other"}, "meant for another client"),
    "authorised party": ({"aud": [CLIENT, "other"], "azp": "other"}, "meant for another client"),
    "issuer": ({"iss": "https://other.test"}, "from another issuer"),
    "expired": ({"exp": int(time.time()) - 120}, "has expired"),
    "no end": ({"exp": None}, "lacks the claim exp"),
    "not yet made": ({"iat": int(time.time()) + 86400}, "dated in the future"),
    "no subject": ({"sub": None}, "lacks the claim sub"),
    "an empty subject": ({"sub": ""}, "claim sub is not valid"),
}


@pytest.mark.parametrize(("claims", "said"), WRONG_CLAIMS.values(), ids=WRONG_CLAIMS)
def test_an_id_token_with_a_wrong_claim_is_refused(provider, claims, said):
    with pytest.raises(Refusal, match=said):
        sign_in(provider, **claims)


def unsigned(_, claims):
    return ".".join(encoded(json.dumps(part).encode()) for part in ({"alg": "none"}, claims)) + "."


def by_shared_secret(key, claims):
    return jwt.encode({"alg": "HS256", "kid": key.kid}, claims, OctKey.import_key(SECRET * 3))


WRONG_SIGNATURES = {
    "none": (unsigned, "not signed with a public key"),
    "a shared secret": (by_shared_secret, "not signed with a public key"),
    "a stranger's": (lambda key, claims: jwt.encode({"alg": "ES256", "kid": key.kid}, claims, new_key()), "none of"),
    "no token at all": (lambda *_: "a.b", "cannot be read"),
}


@pytest.mark.parametrize(("sign", "said"), WRONG_SIGNATURES.values(), ids=WRONG_SIGNATURES)
def test_an_id_token_that_the_provider_did_not_sign_is_refused(provider, sign, said):
    provider.sign = partial(sign, provider.key)
    with pytest.raises(Refusal, match=said):
        sign_in(provider)


WRONG_RETURNS = {
    "cancelled": ({"error": "access_denied"}, "was cancelled"),
    "an error": ({"code": "", "error": "invalid_scope", "error_description": "no\ngroups"}, r"scope \(no groups\)"),
    "a spent code": ({"code": "spent"}, "used already. Try again"),
    "another issuer": ({"iss": "https://other.test"}, "not the issuer that answered"),
}


@pytest.mark.parametrize(("answer", "said"), WRONG_RETURNS.values(), ids=WRONG_RETURNS)
def test_what_the_browser_brings_back_is_explained(provider, answer, said):
    with pytest.raises(Refusal, match=said):
        sign_in(provider, answer=answer)


WRONG_ANSWERS = {
    "a wrong issuer flag": (CONFIGURATION, 404, b"", "its configuration, and answered with status 404. Tell an"),
    "another name": (CONFIGURATION, 200, {"issuer": "https://other.test"}, "calls itself https://other.test"),
    "a page": (CONFIGURATION, 200, b"<html>", "other than a JSON object"),
    "too much": ("/keys", 200, {"keys": "k" * 2**21}, "other than a JSON object of up to 1Mi"),
    "no keys": ("/keys", 200, {"keys": 7}, "list of keys, cannot be read"),
    "a redirect": ("/token", 307, b"", "status 307"),
    "a wrong secret": (
        "/token",
        401,
        {"error": "invalid_client"},
        "does not accept this server's client id and secret",
    ),
    "plain OAuth": ("/token", 200, {"access_token": "a"}, "sent no ID token"),
    "an outage": ("/userinfo", 503, b"", "status 503. Try again in a moment"),
    "someone else": ("/userinfo", 200, {"sub": "u2"}, "details of someone else"),
}


@pytest.mark.parametrize(("path", "status", "body", "said"), WRONG_ANSWERS.values(), ids=WRONG_ANSWERS)
def test_a_provider_that_answers_wrongly_is_explained_and_logged(provider, caplog, path, status, body, said):
    provider.instead[path] = lambda: (status, body)
    with pytest.raises(Refusal, match=said) as refused:
        sign_in(provider)

    assert caplog.messages[0] in str(refused.value)
    assert SECRET not in caplog.text
    assert "/elsewhere" not in provider.asked


def test_no_browser_is_sent_to_a_provider_whose_addresses_are_not_https(provider):
    provider.configuration = {"authorization_endpoint": "http://login.test/authorization"}
    with pytest.raises(Refusal, match="no https address as its authorization_endpoint"):
        asyncio.run(exchange_with(provider.issuer).authorization_url(CHALLENGES.issue("browser", 0)))


def test_a_provider_that_is_down_or_hangs_is_given_up_on(provider):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(Refusal, match=r"cannot be reached\. Try again"):
            sign_in(provider, exchange_with(f"http://127.0.0.1:{deaf.getsockname()[1]}"))
    over = threading.Event()
    provider.instead[CONFIGURATION] = lambda: (over.wait() and 200, {})
    with pytest.raises(Refusal, match=r"did not answer within 0\.05 s"):
        sign_in(provider, exchange_with(provider.issuer, patience=0.05))
    over.set()
