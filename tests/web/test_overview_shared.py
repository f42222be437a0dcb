"""The Overview of a cluster: the benchmark's site, made small."""

import re
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from dibs import Client
from tests.web.browser import NARROW, Visitor, fits_its_window

SERVE = """
import runpy
from big_site import layout
layout.NODES, layout.JOBS, layout.LARGE_ARRAY = 30, 500, 50
runpy.run_module("big_site", run_name="__main__")
"""


@pytest.fixture(scope="module")
def people():
    """An administrator, and someone who is not."""
    with tempfile.TemporaryDirectory(prefix="dibs-cluster-", dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        command, benchmarks = (
            [sys.executable, "-c", SERVE, f"{folder}/home", "10"],
            Path(__file__).parents[2] / "benchmarks",
        )
        with subprocess.Popen(command, cwd=benchmarks, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout.readline().startswith(b"http")
                url = f"unix:{folder}/home/socket"
                with closing(Client(url, acting_as="user0")) as admin, closing(Client(url, acting_as="user1")) as user:
                    yield SimpleNamespace(client=admin), SimpleNamespace(client=user)
            finally:
                server.terminate()


def test_many_nodes_are_paged_and_filtered_and_one_in_trouble_is_named(people, tabs):
    admin, user = people
    page = tabs.open(user)
    names = page.locator("#nodes h3")
    expect(names).to_have_text(["head", *(f"node{number}" for number in range(11))])
    page.locator("#nodes").get_by_role("link", name="Next").click()
    expect(page.get_by_text("13 to 24 of 31 nodes")).to_be_visible()
    page.set_viewport_size(NARROW)
    assert fits_its_window(page)

    page.get_by_label("Name of a node").fill("NODE2")
    page.keyboard.press("Enter")
    expect(names).to_have_count(11)
    admin.client.drain_node("node7", note="New disks")
    page.get_by_role("link", name=re.compile("Show the drain")).click()
    expect(names).to_have_text(["node7"])
    expect(page.locator("#nodes")).to_contain_text("New disks")


def test_only_those_who_may_are_offered_a_drain(people):
    admin, user = map(Visitor.of, people)

    assert "Maintenance" in admin.get("/nodes/node3").text
    assert "Maintenance" not in user.get("/nodes/node3").text
    assert "Only an administrator" in user.post("/nodes/node3/drain", page="/nodes/node3", form="drain").text
