"""Today's code opens the home that each release left, and carries on with its work."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from dibs import Client, DibsError
from tests.releases.stored import every_field
from tests.releases.stored.lab import answers, served
from tests.site import Site

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.txt"))


def as_far_as(then, now):
    """Later releases may add fields, and the site may have added lines."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_far_as(then[key], now[key]) for key in then if key in now}
    if isinstance(then, list) and isinstance(now, list):
        return list(map(as_far_as, then, now))
    return now


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_release_s_home_opens_whole_and_its_work_goes_on(release, tmp_path):
    site, then = Site(tmp_path), json.loads((release / "answers.json").read_text())
    shutil.copytree(release / "home", site.home)
    with closing(sqlite3.connect(site.home / "dibs.db")) as database:
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            assert database.execute(f"SELECT * FROM {table}").fetchall(), table
    undone = then["undone"]

    with served(site) as client:
        assert as_far_as(then["answers"], answers(client, then["finished"])) == then["answers"]
        with Client(client.server()["url"], token=then["token"]) as visitor:
            assert visitor.job(undone["queued"])["state"] == "pending"
        assert {row["name"] for row in client.usage(since="3650d")["rows"]} >= {"ada", "bo"}
        for job, why in ("1", "retention"), ("2", "restored"):
            with pytest.raises(DibsError, match=why):
                client.job(job)

        assert client.wait(undone["running"])["state"] == "succeeded"
        assert client.output(undone["running"]) == "before\nafter\n"
        assert client.nodes()[0]["drain"]["note"] == "for a new disk"
        client.resume_node("head")
        client.resume(undone["suspended"])
        assert client.wait(undone["dependent"])["state"] == "succeeded"
        assert client.output(undone["suspended"]) == "café\n"


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_every_field_that_a_release_stored_is_read_as_it_was(release, tmp_path):
    then = json.loads((release / "every-field.json").read_text())
    assert as_far_as(then, every_field.read(release, tmp_path / "dibs.db")) == then
