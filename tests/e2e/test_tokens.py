"""Tokens, over a real TCP port."""

import pytest

from dibs import Client, DibsError


def over_tcp(site, token):
    return Client(site.client.server()["url"], token=token)


@pytest.mark.parametrize(("end", "flags"), [("expire", ["--expires-in", "0s"]), ("revoke", [])])
def test_a_token_works_until_it_is_ended(site, end, flags):
    token = site.dibs("token", "create", "--name", "laptop").stdout.strip()
    listed = site.json("token", "list")[-1]
    with over_tcp(site, token) as client:
        assert (listed["name"], listed["state"], client.jobs()) == ("laptop", "active", [])

        site.dibs("token", end, listed["id"], *flags)

        with pytest.raises(DibsError, match=f"That token is {end}d"):
            client.jobs()


def test_only_a_hash_is_stored(site):
    made = site.client.create_token()
    stored = b"".join(path.read_bytes() for path in site.home.rglob("*") if path.is_file())
    assert made["id"].encode() in stored
    assert made["token"].encode() not in stored


def test_a_token_cannot_make_itself_or_another_last_longer(site):
    short = site.client.create_token(expires_in="1h")
    with over_tcp(site, short["token"]) as client:
        assert client.create_token()["expires"] == short["expires"]
        assert client.expire_token(short["id"], expires_in="9d")["expires"] == short["expires"]


def test_a_personal_server_lets_nobody_act_as_another(site):
    assert "--as is for shared servers" in site.refusal("ls", "--as", "bo")


@pytest.mark.parametrize("line", ["server run --as bo", "server --as bo start", "--as bo server run", "--as bo backup"])
def test_a_command_that_acts_for_no_user_refuses_as(site, line):
    assert "--as" in site.refusal(*line.split(), status=2).splitlines()[-1]
