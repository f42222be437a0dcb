import aiohttp
import pytest

from dibs.server.proxy.addresses import COOKIE_LIFETIME
from tests.proxy.harness import ENDED, NOTEBOOK, SIBLING, echo, endless, with_rig

OWN, OTHER = "https://s12.apps.lab.example", "https://s13.apps.lab.example"
HTTPS = "https://apps.lab.example"


def fetched(site, mode="cors", dest="empty", **more):
    return {"Sec-Fetch-Site": site, "Sec-Fetch-Mode": mode, "Sec-Fetch-Dest": dest, **more}


@with_rig
async def test_a_link_sets_a_cookie_and_leaves_the_address_bar(rig):
    response = await rig.fetch(rig.link(), user=None)

    assert (response.status, response.headers["Location"], rig.seen) == (303, "/", [])
    cookie, *attributes = response.headers["Set-Cookie"].split("; ")
    assert set(attributes) == {"Path=/", "Max-Age=43200", "HttpOnly", "SameSite=Lax"}
    assert (await rig.fetch("/", {"Cookie": cookie}, user=None)).status == 200
    assert rig.seen[0].headers["Dibs-User"] == "ada"


@with_rig(base_url=HTTPS)
async def test_under_https_the_cookie_is_secure_and_locked_to_its_host(rig):
    cookie, *attributes = (await rig.fetch(rig.link(), user=None)).headers["Set-Cookie"].split("; ")

    assert cookie.startswith("__Host-dibs")
    assert "Secure" in attributes
    assert (await rig.fetch("/", {"Cookie": cookie.removeprefix("__Host-")}, user=None)).status == 401
    await rig.fetch("/", {"Cookie": cookie}, user=None)
    assert rig.seen[0].headers["X-Forwarded-Proto"] == "https"


@with_rig
async def test_a_link_works_once_but_its_owner_may_click_it_again(rig):
    link = rig.link()
    await rig.fetch(link, method="HEAD", user=None)
    cookie = (await rig.fetch(link, user=None)).headers["Set-Cookie"].partition(";")[0]

    stranger, owner = await rig.fetch(link, user=None), await rig.fetch(link, {"Cookie": cookie}, user=None)

    assert (stranger.status, owner.status) == (401, 303)
    assert "dibs service open NAME" in await stranger.text()
    assert "Set-Cookie" not in owner.headers


@with_rig
async def test_a_cookie_survives_a_restart_but_not_its_expiry(rig):
    browser = await rig.sign_in()
    await rig.proxy.close()
    rig.open_proxy()

    assert (await rig.fetch("/", browser, user=None)).status == 200
    rig.board.time += COOKIE_LIFETIME
    assert (await rig.fetch("/", browser, user=None)).status == 401


@with_rig
async def test_a_planted_cookie_locks_nobody_out(rig):
    browser = await rig.sign_in()
    assert (await rig.fetch("/", {"Cookie": f"dibs-visitor=junk; {browser['Cookie']}"}, user=None)).status == 200


@with_rig
async def test_turn_aways_say_what_to_do_and_never_touch_the_service(rig):
    responses = [
        await rig.fetch(user=None),
        await rig.fetch(user="nobody"),
        await rig.fetch("/", await rig.sign_in(service=SIBLING), user=None),
        await rig.fetch(user="cy"),
        await rig.fetch(rig.link("cy"), user=None),
        await rig.fetch("/", {"Host": "localhost"}),
    ]

    assert [response.status for response in responses] == [401, 401, 401, 403, 403, 404]
    for response in responses:
        assert response.content_type == "text/plain"
        assert "`dibs " in await response.text()
        assert "Set-Cookie" not in response.headers
    assert not rig.board.connections
    assert not rig.board.traffic


@pytest.mark.parametrize("user", ["cy", None])
@with_rig
async def test_an_unknown_service_looks_like_a_forbidden_one(rig, user):
    real, unknown = await rig.fetch(user=user), await rig.fetch(user=user, service=99)
    assert (real.status, await real.text()) == (unknown.status, await unknown.text())


ORIGINS = {
    "a script with no browser's headers": ("POST", {}, 200),
    "the page's own request": ("POST", fetched("same-origin", Origin=OWN), 200),
    "its own form, with no referrer": ("POST", fetched("same-origin", "navigate", "document", Origin="null"), 200),
    "the address bar": ("GET", fetched("none", "navigate", "document"), 200),
    "a link from a sibling": ("GET", fetched("same-site", "navigate", "document"), 200),
    "a link from elsewhere": ("GET", fetched("cross-site", "navigate", "document"), 200),
    "a sibling's fetch": ("GET", fetched("same-site", Origin=OTHER), 403),
    "a sibling's script tag": ("GET", fetched("same-site", "no-cors", "script"), 403),
    "a sibling's frame": ("GET", fetched("same-site", "navigate", "iframe"), 403),
    "a sibling's form": ("POST", fetched("same-site", "navigate", "document", Origin=OTHER), 403),
    "a sibling known only by Origin": ("POST", {"Origin": OTHER}, 403),
    "a sandboxed page known only by Origin": ("POST", {"Origin": "null"}, 403),
    "the same host without TLS": ("POST", {"Origin": OWN.replace("https", "http")}, 403),
}


@pytest.mark.parametrize(("method", "headers", "status"), ORIGINS.values(), ids=ORIGINS)
@with_rig(base_url=HTTPS)
async def test_a_cookie_is_no_use_to_other_origins(rig, method, headers, status):
    assert (await rig.fetch("/", await rig.sign_in() | headers, method=method, user=None)).status == status
    assert (await rig.fetch("/", headers, method=method, user="ada")).status == 200


@with_rig(base_url=HTTPS)
async def test_a_cookie_is_no_use_to_another_origins_websocket(rig):
    rig.app, browser = echo, await rig.sign_in()

    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await rig.socket("/", browser, user=None, origin=OTHER)
    async with rig.socket("/", browser, user=None, origin=OWN):
        assert len(rig.seen) == 1


@with_rig
async def test_unsharing_ends_requests_and_streams(rig, eager_rechecks):
    rig.app, browser = endless, await rig.sign_in("bo")
    async with rig.request("/", browser, user=None) as stream:
        assert await stream.content.readline() == b"first\n"

        rig.board.users[NOTEBOOK].remove("bo")

        assert (await rig.fetch("/", browser, user=None)).status == 403
        with pytest.raises(aiohttp.ClientPayloadError):
            await stream.read()
    await rig.seen[0][ENDED].wait()


LAPSES = {
    "unsharing": lambda board: board.users[NOTEBOOK].remove("bo"),
    "revoking the token": lambda board: board.tokens.pop("dibs_bo"),
}


@pytest.mark.parametrize("lapse", LAPSES.values(), ids=LAPSES)
@with_rig
async def test_losing_permission_closes_that_visitors_websocket_alone(rig, eager_rechecks, lapse):
    rig.app = echo
    async with rig.socket(user="ada") as adas, rig.socket(user="bo") as bos:
        lapse(rig.board)

        assert (await bos.receive()).data == aiohttp.WSCloseCode.POLICY_VIOLATION
        await adas.send_str("still here")
        assert await adas.receive_str() == "still here"
