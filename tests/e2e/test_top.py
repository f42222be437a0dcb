"""`dibs top`, printed and on a real terminal."""

import re

import pytest
from rich.cells import cell_len

from dibs.cli.top.command import look
from dibs.cli.top.layout import lay_out
from tests.site import gated, until

HOSTILE = "[red]日本語[/] :x:"


@pytest.fixture
def busy(site):
    running = site.submit(gated("first"), name=HOSTILE, cpu=3, gpu=1, time_limit="1h")
    site.started("first")
    return running, site.submit(["true"], name="sweep", cpu=2, array="1-50")


def test_without_a_terminal_it_prints_once(site, busy):
    running, waiting = busy
    until(lambda: look(site.client, 1)["jobs"][0]["use"]["at"], "a measurement")
    shown = site.dibs("top").stdout
    assert "1 running, 50 waiting" in shown
    assert re.search(r"CPU +\[[#=]{30}\.{10}\] 3 of 4 held", shown)
    assert re.search(rf"\n{running} +{re.escape(HOSTILE)} .* \d\.\d\d/3 +\S+/512Mi +1 +\S+/1h", shown)
    assert re.search(rf"\n{waiting}_1 \+49 +sweep .* in 1h +\S+ is short of 1 CPU", shown)
    assert "\x1b" not in shown
    view = site.json("top")
    assert (view["totals"]["used"]["gpu"], view["users"][0]["used"]["cpu"], view["queue"]["total"]) == (1, 3, 50)
    assert view["jobs"][0]["use"]["memory"] > 0


def test_it_fits_any_window_and_keeps_users_text_as_text(site, busy):
    for number in range(8):
        site.submit(["true"], cpu=4, name=f"wide{number}")
    view = look(site.client, 30)
    view["jobs"][0]["name"] = view["queue"]["jobs"][0]["reason"]["message"] = "\x1b[2J\nred"
    for width, height in (200, 60), (80, 24), (80, 18), (40, 12), (7, 3), (1, 1):
        lines = [line.plain for line in lay_out(view, width, height)]
        assert len(lines) <= height
        assert all(cell_len(line) <= width and line.isprintable() for line in lines)
    lines = [line.plain for line in lay_out(view, 80, 18)]
    assert [line.split()[0] for line in lines if line.isupper()] == ["USER", "RUNNING", "WAITING"]
    assert (len(lines), lines[-1]) == (18, "and 4 more")


@pytest.mark.parametrize("key", ["q", "\x03"], ids=["q", "Ctrl-C"])
def test_a_key_leaves_and_the_terminal_is_as_it_was(site, terminal, key):
    before = terminal.settings()
    terminal.start(site.spawn, "top", env={"TERM": "xterm"}).expect(r"(?s)\x1b\[\?1049h.*0 running")
    terminal.type(key)
    assert terminal.status() == 0
    terminal.expect(r"\x1b\[\?1049l")
    assert terminal.settings() == before


def test_it_follows_the_window_and_waits_out_a_stopped_server(fresh, terminal):
    fresh.start()
    terminal.start(fresh.spawn, "top", "--every", "0.5s", env={"TERM": "xterm", "NO_COLOR": "1"}).expect("q leaves")
    terminal.resize(10, 24)
    terminal.expect("0 running, 0 …")
    terminal.resize(24, 80)
    fresh.dibs("server", "stop")
    terminal.expect("Not up to date. No server is running")
    fresh.start(policy=None).submit(gated("later"), cpu=0.1)
    terminal.expect("1 running")


def test_a_suspended_job_is_counted_once_whether_or_not_it_has_begun(site):
    site.submit(["true"], suspended=True, array="1-2")
    frozen = site.submit(gated("frozen"))
    site.started("frozen")
    site.client.suspend(frozen)
    site.reaches(frozen, "suspended")
    assert "1 running, 0 waiting, 2 held back" in site.dibs("top").stdout


def test_a_bad_interval_is_refused(site):
    assert "is not between" in site.refusal("top", "--every", "1h", status=2)
