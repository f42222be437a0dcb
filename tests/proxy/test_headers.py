import pytest
from aiohttp import web

from tests.proxy.harness import with_rig


def without(headers, *names):
    return {name: value for name, value in headers.items() if name not in names}


@with_rig
async def test_the_service_gets_these_headers_and_no_others(rig):
    forged = ["Dibs-User", "dibs_user", "DIBS-SECRET", "X-Forwarded-For", "X_Forwarded_Host", "Forwarded", "X-Real-IP"]
    hops = {"Connection": "X-Hop, Dibs-User, Host", "X-Hop": "1", "TE": "trailers", "Proxy-Authorization": "Basic x"}

    await rig.fetch("/", dict.fromkeys(forged, "root") | hops | {"X-Mine": "kept"}, method="POST", data=b"body")

    assert sorted(rig.seen[0].headers.items()) == [
        ("Authorization", "token secret-100-1"),
        ("Content-Length", "4"),
        ("Dibs-Secret", "secret-100-1"),
        ("Dibs-User", "ada"),
        ("Host", rig.host()),
        ("X-Forwarded-For", "127.0.0.1"),
        ("X-Forwarded-Host", rig.host()),
        ("X-Forwarded-Proto", "http"),
        ("X-Mine", "kept"),
    ]


@with_rig
async def test_only_the_apps_own_cookies_reach_it(rig):
    ours = f"{(await rig.sign_in())['Cookie']}; DIBS_session=1; __host-Dibs=2; __Secure-dibs-x=3"
    large = "x" * 20_000

    await rig.fetch("/", [("Cookie", f'a="b c"; {ours}; a={{2}}'), ("Cookie", f"my-dibs={large}")], user=None)

    assert rig.seen[0].headers.getall("Cookie") == [f'a="b c"; a={{2}}; my-dibs={large}']


AUTHORIZATIONS = {
    "Basic YTpi": "Basic YTpi",
    "Bearer the-apps-own": "Bearer the-apps-own",
    "bearer  dibs_ada": "token secret-100-1",
    "token dibs_ada": "token secret-100-1",
    "token secret-of-an-earlier-replica": "token secret-100-1",
    "dibs_ada": "token secret-100-1",
}


@pytest.mark.parametrize(("sent", "seen"), AUTHORIZATIONS.items())
@with_rig
async def test_only_the_apps_own_authorization_reaches_it(rig, sent, seen):
    await rig.fetch("/", await rig.sign_in() | {"Authorization": sent}, user=None)

    assert rig.seen[0].headers.getall("Authorization") == [seen]
    assert rig.seen[0].headers["Dibs-Secret"] == "secret-100-1"


@with_rig
async def test_a_service_sets_cookies_for_itself_alone(rig):
    cookies = [
        "a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT",
        "dibs-visitor=x",
        "__HOST-Dibs-visitor=x; Secure",
        "= dibs-visitor=x",
        "b=2; Path=/; dOmain = localhost; HttpOnly; Domain=.localhost",
        "domain=3",
    ]

    async def app(request):
        return web.Response(headers=[*(("Set-Cookie", each) for each in cookies), ("Clear-Site-Data", '"cookies"')])

    rig.app = app
    response = await rig.fetch()
    await rig.fetch(user="bo")

    assert response.headers.getall("Set-Cookie") == [cookies[0], "b=2; Path=/; HttpOnly", "domain=3"]
    assert "Clear-Site-Data" not in response.headers
    assert "Cookie" not in rig.seen[1].headers


@with_rig
async def test_a_response_loses_hop_by_hop_headers_and_gains_only_a_date(rig):
    await rig.answer_with(
        b"HTTP/1.1 299 Fine\r\nConnection: close, X-Hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=1\r\n"
        b"X-Mine: caf\xc3\xa9\r\nContent-Length: 2\r\n\r\nhi"
    )

    response = await rig.fetch()

    assert (response.status, response.reason) == (299, "Fine")
    assert without(response.headers, "Date") == {"X-Mine": "café", "Content-Length": "2"}
