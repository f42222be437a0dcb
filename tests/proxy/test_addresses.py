import pytest
from yarl import URL

from dibs.server.proxy.addresses import COOKIE_LIFETIME, LINK_LIFETIME, Addresses, parse_base_url

GOOD = {
    "http://localhost:41234": "http://localhost:41234",
    " HTTPS://Apps.Lab.Example/ ": "https://apps.lab.example",
    "https://apps.lab.example:443": "https://apps.lab.example",
    "http://10.0.0.1.lab.example:443": "http://10.0.0.1.lab.example:443",
}
BAD = {
    "": "does not start with http",
    "apps.lab.example": "does not start with http",
    "localhost:8643": "does not start with http",
    "ftp://lab.example": "does not start with http",
    "http://127.0.0.1:8643": "IP address",
    "http://[::1]:8643": "IP address",
    "https://lab.example/apps": "has a path",
    "https://lab.example?apps": "has a path",
    "https://lab.example:port": "cannot be read",
    "https://lab.example:0": "plain host name",
    "https://*.lab.example": "plain host name",
    "https://ada@lab.example": "plain host name",
}
HOSTS = {
    "s12.localhost:41234": 12,
    "S12.LocalHost": 12,
    "s12.localhost:9000": 12,
    "localhost:41234": None,
    "s012.localhost": None,
    "x.s12.localhost": None,
    "s12.localhost.lab.example": None,
    f"s{'9' * 5000}.localhost": None,
}


@pytest.fixture
def addresses():
    return Addresses("http://localhost:41234", b"key")


def ticket(addresses):
    return URL(addresses.link_for(12, "ada", 0)).query["ticket"]


def cookie(addresses):
    return addresses.cookie_for(12, "ada", 0).partition(";")[0].partition("=")[2]


@pytest.mark.parametrize(("text", "url"), GOOD.items())
def test_a_base_url_is_spelled_as_an_origin(text, url):
    assert parse_base_url(text) == url


@pytest.mark.parametrize(("text", "problem"), BAD.items())
def test_what_cannot_have_subdomains_is_refused(text, problem):
    with pytest.raises(ValueError, match=f"{problem}.*Write it like"):
        parse_base_url(text)


def test_each_service_has_one_origin(addresses):
    assert addresses.url_of(12) == "http://s12.localhost:41234/"
    assert Addresses("https://apps.lab.example", b"key").url_of(7) == "https://s7.apps.lab.example/"
    assert {host: addresses.service_at(host) for host in HOSTS} == HOSTS


def test_a_ticket_is_good_once(addresses):
    first, second = ticket(addresses), ticket(addresses)
    assert [addresses.redeem(12, each, 1) for each in (first, second, first, second)] == ["ada", "ada", None, None]


def test_tickets_and_cookies_expire(addresses):
    assert addresses.redeem(12, ticket(addresses), LINK_LIFETIME - 1) == "ada"
    assert addresses.redeem(12, ticket(addresses), LINK_LIFETIME) is None
    assert addresses.user_with_cookie(12, cookie(addresses), COOKIE_LIFETIME - 1) == "ada"
    assert addresses.user_with_cookie(12, cookie(addresses), COOKIE_LIFETIME) is None


def test_a_signature_holds_for_one_service_purpose_and_site(addresses):
    assert addresses.redeem(13, ticket(addresses), 1) is None
    assert addresses.user_with_cookie(13, cookie(addresses), 1) is None
    assert addresses.redeem(12, cookie(addresses), 1) is None
    assert addresses.user_with_cookie(12, ticket(addresses), 1) is None
    assert Addresses("http://localhost:41234", b"other").user_with_cookie(12, cookie(addresses), 1) is None


def test_altered_cookies_are_worthless(addresses):
    good = cookie(addresses)
    for bad in ("", ".", "é.\udcff", good[1:], good[:-1], good + "A", good.partition(".")[0]):
        assert addresses.user_with_cookie(12, bad, 1) is None
