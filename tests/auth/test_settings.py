"""The flags for a provider, and the client's secret."""

import pytest

from dibs.core.reasons import Refusal
from dibs.home import Home
from dibs.server.auth.settings import remembered_secret, secret_in
from dibs.server.process.flags import read_flags

FLAGS = {"oidc_issuer": "https://login.test/lab", "oidc_client_id": "dibs", "pages_url": "https://dibs.test"}
READ = [
    ("pages_url", "HTTPS://Dibs.Test:443/", "https://dibs.test"),
    ("pages_url", "http://[::1]:8642", "http://[::1]:8642"),
    ("oidc_issuer", "https://login.test/Lab/.well-known/openid-configuration", "https://login.test/Lab"),
    ("oidc_issuer", "http://127.0.0.1:9000/", "http://127.0.0.1:9000"),
    ("oidc_scopes", "email, groups openid", ("openid", "email", "groups")),
]
REFUSED = [
    ("pages_url", "https://lab.test/dibs", "with no path"),
    ("pages_url", None, "also needs --pages-url"),
    ("oidc_issuer", None, "also needs --oidc-issuer"),
    *(
        ("oidc_issuer", issuer, "cannot be an issuer")
        for issuer in (
            "http://login.test",
            "http://localhost.test",
            "https://a:b@login.test",
            "https://[",
            "login.test",
        )
    ),
]


@pytest.mark.parametrize(("name", "typed", "meant"), READ)
def test_flags_are_read_as_meant(name, typed, meant):
    assert getattr(read_flags(FLAGS | {name: typed}), name) == meant


@pytest.mark.parametrize(("name", "typed", "said"), REFUSED)
def test_flags_that_cannot_work_are_refused(name, typed, said):
    with pytest.raises(Refusal, match=said):
        read_flags(FLAGS | {name: typed})


def test_a_secret_is_remembered_privately_and_for_its_own_client_alone(tmp_path):
    home = Home(tmp_path)
    assert remembered_secret(home, "https://a.test", "dibs", "hush\n") == "hush"

    assert home.client_secret.stat().st_mode & 0o777 == 0o600
    assert remembered_secret(home, "https://a.test", "dibs", None) == "hush"
    assert remembered_secret(home, "https://b.test", "dibs", None) == ""
    assert remembered_secret(home, "https://a.test", "dibs", "") == ""


def test_a_secrets_file_must_hold_one(tmp_path):
    file = tmp_path / "secret"
    with pytest.raises(Refusal, match="No such file"):
        secret_in(str(file))
    file.write_text("\n")
    with pytest.raises(Refusal, match="It is empty"):
        secret_in(str(file))
    file.write_text("hush\n")
    assert secret_in(str(file)) == "hush"
