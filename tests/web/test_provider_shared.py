"""Signing in through a provider, on a shared server with real Unix users."""

import html
import json
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from playwright.sync_api import expect

from dibs import Client, DibsError
from dibs.core.text.units import DAY, GIB
from tests.auth.stand_in import CLIENT, SECRET, StandIn
from tests.shared.lab import FLAGS, open_lab
from tests.site import PATIENCE, gated, until
from tests.web.browser import MARKUP, Visitor
from tests.web.provider.visiting import begin, client_with_new_token, is_signed_in, provider_flags, sign_in

PROVIDER = Path(__file__).with_name("provider")
POLICY = """
oidc:
  identity_claim: email
  accounts: {{ada@lab.test: {lab.ada}, bo@lab.test: {lab.bo}, {more}}}
groups:
  imaging: {{members: ["oidc:/lab/Imaging core"], quota: {{jobs: 1}}}}
rules:
  - {{for: everyone, max: {{memory: 1Gi}}}}
  - {{for: "group:imaging", default: {{memory: 2Gi}}, max: {{memory: 4Gi}}}}
"""
IMAGING = ["/lab/Imaging core", "other"]


@pytest.fixture(scope="module")
def _own_lab():
    """Its server is started again with other flags, so no other module shares it."""
    with open_lab() as lab, closing(StandIn()) as lab.provider:
        lab.url = lab.site.client.server()["url"]
        restart(lab, lab.provider.issuer, env={"DIBS_OIDC_CLIENT_SECRET": SECRET})
        yield lab


@pytest.fixture
def lab(_own_lab):
    _own_lab.provider.reset()
    apply(_own_lab)
    yield _own_lab
    _own_lab.site.clear()


def restart(lab, issuer, *flags, env=None):
    lab.site.dibs("server", "stop")
    listen = "--listen", lab.url.removeprefix("http://")
    lab.site.dibs("server", "start", *FLAGS, *listen, *provider_flags(issuer, lab.url), *flags, env=env)


def apply(lab, more="", rest=""):
    return lab.site.client.apply_policy(POLICY.format(lab=lab, more=more) + rest)


def test_the_secret_is_in_no_arguments_and_reaches_nothing_that_the_server_starts(lab):
    ada = lab.as_user(lab.ada)
    printed = ada.dibs("run", "--", "env", env={"DIBS_OIDC_CLIENT_SECRET": SECRET}).stdout
    server = psutil.Process(lab.site.client.server()["pid"])
    inherited = [child.environ() for child in server.children()]

    assert inherited
    files = [(lab.site.home / name).read_text() for name in ("server-flags.json", "server.log")]
    assert SECRET not in str([printed, server.cmdline(), inherited, files])
    assert "Permission denied" in ada.shell(f"cat {lab.site.home}/oidc-client-secret").stderr


def test_rules_and_quotas_follow_the_groups_of_the_last_sign_in(lab):
    ada, bo = lab.as_user(lab.ada), lab.as_user(lab.bo)
    sign_in(lab.provider, lab.url, "ada@lab.test", groups=IMAGING)
    sign_in(lab.provider, lab.url, "bo@lab.test", groups=IMAGING)
    ada.reaches(ada.submit(gated("first"), memory="4Gi"), "running")
    waiting = bo.submit(["true"])
    assert "imaging" in bo.client.job(waiting)["reason"]["message"]

    sign_in(lab.provider, lab.url, "bo@lab.test")

    bo.reaches(waiting, "succeeded")
    with pytest.raises(DibsError, match="1Gi"):
        bo.submit(["true"], memory="4Gi")


def test_removing_a_mapping_ends_its_sessions_its_tokens_and_all_that_was_made_with_them(lab):
    apply(lab, f"cy@lab.test: {lab.cy}", f"admins: [{lab.cy}]")
    visitor = sign_in(lab.provider, lab.url, "cy@lab.test", groups=IMAGING)
    by_socket = Visitor.of(lab.as_user(lab.cy))
    with client_with_new_token(visitor) as client:
        (token,) = client.tokens()
        assert token["expires"] == pytest.approx(token["created"] + 90 * DAY)
        secret = client.create_token()["token"]
    with Client(lab.url, token=secret) as second, Client(lab.url, token=secret, acting_as=lab.dee) as acting:
        with Client(lab.url, token=acting.create_token()["token"]) as for_dee:
            linked = [Visitor.of(SimpleNamespace(client=each)) for each in (second, acting, for_dee)]
        assert all(map(is_signed_in, (visitor, *linked)))

        apply(lab, f"cy@lab.test: {lab.dee}", f"admins: [{lab.cy}]")

        assert not any(map(is_signed_in, (visitor, *linked)))
        with pytest.raises(DibsError, match="revoked"):
            second.jobs()
    assert is_signed_in(by_socket)
    assert [each["state"] for each in lab.as_user(lab.dee).client.tokens()] == ["revoked"]
    assert lab.as_user(lab.cy).client.limits()["groups"] == []


def test_nobody_gets_in_unmapped_or_as_a_system_account(lab):
    notices = apply(lab, "r@lab.test: root, d@lab.test: daemon, n@lab.test: nobody")["notices"]
    assert [each.rpartition(": ")[2] for each in notices] == [
        f"{name} is a system account." for name in ("daemon", "nobody", "root")
    ]
    for address, said in {
        "r@lab.test": "root is a system account",
        "d@lab.test": "daemon is a system account",
        "n@lab.test": "nobody is a system account",
        lab.dee: "You have no account here yet",
        MARKUP: "You have no account here yet",
    }.items():
        visitor = sign_in(lab.provider, lab.url, address)
        assert (visitor.arrival.status, is_signed_in(visitor)) == (403, False)
        assert said in visitor.arrival.text
        assert address.lower() in visitor.arrival.text
        assert "<img src=x" not in visitor.arrival.html
    again, as_another = re.findall(r'href="[^"]*(/sign-in/provider[^"]*)"', html.unescape(visitor.arrival.html))
    assert ["prompt=login" in visitor.get(each).headers["Location"] for each in (again, as_another)] == [False, True]


def test_an_answer_signs_in_only_the_browser_that_asked_and_only_once(lab):
    asker, other, fresh = Visitor(lab.url), Visitor(lab.url), Visitor(lab.url)
    begin(lab.provider, other, "bo@lab.test")
    back = begin(lab.provider, asker, "ada@lab.test", "/tokens?skip=0")
    for visitor in other, fresh:
        assert "did not begin in this browser" in visitor.get(back).text
        assert not is_signed_in(visitor)
    fresh.cookies = dict(asker.cookies)

    assert asker.get(back).path == "/tokens?skip=0"
    assert asker.request("GET", back).status == 303
    assert "has been used already" in fresh.get(back).text
    assert lab.site.client.audit(limit=1)[0]["details"] == {"identity": "ada@lab.test"}


def test_the_way_back_stays_on_the_site(lab):
    visitor = Visitor(lab.url)
    for going_to in "//other.test", "/\\other.test", "https://other.test", "/" + "x" * 5000:
        assert visitor.request("GET", begin(lab.provider, visitor, "ada@lab.test", going_to)).headers["Location"] == "/"


def test_the_server_goes_on_while_the_provider_hangs(lab):
    visitor, over = Visitor(lab.url), threading.Event()
    back = begin(lab.provider, visitor, "ada@lab.test")
    lab.provider.instead["/token"] = lambda: (over.wait(PATIENCE) and 502, b"")
    with ThreadPoolExecutor() as threads:
        arrival = threads.submit(visitor.get, back)
        until(lambda: "/token" in lab.provider.asked)
        assert is_signed_in(Visitor.of(lab.as_user(lab.bo)))
        over.set()
    assert arrival.result().status == 503
    assert "Try again in a moment" in arrival.result().text


def test_a_restart_loses_no_session_no_groups_and_no_sign_in_under_way(lab):
    ada, bo = sign_in(lab.provider, lab.url, "ada@lab.test", groups=IMAGING), Visitor(lab.url)
    back = begin(lab.provider, bo, "bo@lab.test")
    lab.provider.asked.clear()

    restart(lab, lab.provider.issuer)

    assert is_signed_in(ada)
    assert lab.provider.asked == []
    assert lab.as_user(lab.ada).client.limits()["groups"] == ["imaging"]
    assert bo.get(back).path == "/tokens"


@contextmanager
def real_provider(url, people):
    subprocess.run([PROVIDER / "install"], check=True)
    client = {"client_id": CLIENT, "client_secret": SECRET, "redirect_uris": [f"{url}/sign-in/callback"]}
    words = ["node", PROVIDER / "serve.js", json.dumps({"client": client, "people": people})]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as node:
        try:
            yield node.stdout.readline().strip()
        finally:
            node.kill()


def test_a_login_through_a_real_provider_runs_a_job_as_the_mapped_account(lab, tabs):
    """It leaves the server with another issuer, so it comes last."""
    earlier = sign_in(lab.provider, lab.url, "ada@lab.test")
    people = {"ada": {"email": "Ada@lab.test", "email_verified": True, "groups": IMAGING}}
    (secret := lab.folder / "secret").touch(mode=0o600)
    secret.write_text(f"{SECRET}\n")
    with real_provider(lab.url, people) as issuer:
        restart(lab, issuer, "--oidc-client-secret-file", secret, "--oidc-scopes", "email groups")
        assert not is_signed_in(earlier)
        page = tabs.open()
        page.goto(f"{lab.url}/start")
        page.get_by_role("link", name="Sign in with localhost").click()
        page.get_by_label("Name").fill("ada")
        page.get_by_role("button", name="Log in").click()
        expect(page).to_have_url(f"{lab.url}/start")

    page.get_by_role("textbox", name="Command").fill("id -un")
    page.locator("main button.primary").click()
    expect(page).to_have_url(re.compile(r"/jobs/\d+$"))
    job = page.url.rpartition("/")[2]
    assert lab.site.output(job) == f"{lab.ada}\n"
    assert lab.site.client.job(job)["resources"]["memory"] == 2 * GIB  # The group's default.
