"""`dibs policy preview`, on a server with a past."""

import os
import pty
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlencode

import psutil
import pytest

from dibs import DibsError
from dibs.client.unpublished import site_history
from dibs.core.state.model import State
from dibs.core.text.units import HOUR, MINUTE
from dibs.documents.policy.spec import read_policy
from dibs.simulator.preview.effects import Proposal, effects_of
from dibs.simulator.preview.wording import summary_of
from tests.past import BUSY_POLICY, TIGHTER, busy_site
from tests.site import Site, gated, is_alive, until
from tests.web.browser import Visitor


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("busy"))
    yield busy_site(site)
    site.close()


def changes_in(rows):
    return {row["name"]: row["change"] for row in rows}


def test_it_says_who_would_wait_and_what_would_be_refused_or_stopped(busy):
    before = busy.client.policy(), busy.client.audit(), busy.client.jobs(all=True)

    preview = busy.client.preview_policy(BUSY_POLICY + TIGHTER)

    assert changes_in(preview["people"]) == {"ada": "longer", "bo": "shorter", "dee": "same"}
    assert changes_in(preview["groups"]) == {"imaging": "longer", "genomics": "shorter"}
    ada, bo = preview["people"][:2]
    assert (ada["before"], ada["after"], ada["longest_after"]) == (45 * MINUTE, 105 * MINUTE, 3.5 * HOUR)
    assert (bo["before"], bo["after"]) == (pytest.approx(95 * MINUTE), 0)
    refused = [(row["user"], row["jobs"], row["code"]) for row in preview["refused"]]
    assert refused == [("cy", 2, "over_limit"), ("cy", 2, "dependency_failed")]
    assert [(row["user"], row["jobs"], row["code"]) for row in preview["stopped"]] == [("bo", 6, "time_limit")]
    assert (busy.client.policy(), busy.client.audit(), busy.client.jobs(all=True)) == before


def test_the_command_puts_it_in_words(busy):
    (busy.work / "new.yaml").write_text(BUSY_POLICY + TIGHTER)

    printed = busy.dibs("policy", "preview", "new.yaml")

    summary, *tables = printed.stdout.split("\n\n")
    assert summary.splitlines() == [
        "4 jobs of cy would be refused.",
        "6 jobs of bo would be stopped by a lower limit.",
        "ada would wait longer: 1h45m on average, instead of 45m.",
        "bo would wait less: 0s on average, instead of 1h35m.",
        "Taken together, jobs would wait 1h24m on average, instead of 50m.",
        "Shorter waits may come only from the room that refused or stopped jobs would leave.",
        "No saved project is affected.",
    ]
    assert [table.splitlines()[0] for table in tables] == ["Would be refused", "Would be stopped", "Waits"]
    assert "It asks for 3Gi of memory, but the most that cy may ask for is 2Gi" in printed.stdout
    assert "It ran for 10m, and would get a time limit of 9m." in printed.stdout
    assert "Replayed 44 jobs over 3d" in printed.stderr


def test_a_terminal_is_told_at_once_that_it_may_take_a_while(busy):
    (busy.work / "new.yaml").write_text("{}")
    screen, terminal = pty.openpty()
    busy.spawn("policy", "preview", "new.yaml", "--since", "1s", stderr=terminal).communicate()
    os.close(terminal)

    with os.fdopen(screen, "rb") as shown:
        assert shown.readline().startswith(b"Replaying recent jobs under both policies.")


def test_a_budget_keeps_jobs_back_until_its_next_period(busy):
    preview = busy.client.preview_policy(BUSY_POLICY + 'rules: [{for: "user:ada", budget: {cpu_hours: 1, per: day}}]')

    (ada,) = (row for row in preview["people"] if row["change"] == "longer")
    assert ada["name"] == "ada"
    assert ada["longest_after"] > 48 * HOUR


def test_out_of_time_it_says_so_and_still_finds_every_refusal(busy):
    history, state = site_history(busy.client), State(read_policy(BUSY_POLICY, "today"))
    proposal = Proposal(read_policy(BUSY_POLICY + TIGHTER, "new"), {}, None)

    effects = effects_of(proposal, state, history, deadline=0)

    assert sum(row["jobs"] for row in effects["refused"]) == 4
    summary = summary_of(effects, is_a_change=True, breaks_projects=False)
    assert "The time ran out, so the waits are those of the first 16 of 44 jobs." in summary
    assert any("before the differences could be checked against chance" in note for note in effects["caveats"])


def test_an_unchanged_policy_changes_nothing(busy):
    preview = busy.client.preview_policy(BUSY_POLICY)

    assert len(preview["people"]) == 4
    assert all(row["before"] == row["after"] for row in preview["people"] + preview["groups"])
    assert preview["summary"] == ["These are the settings in force already, so nothing would change."]
    assert preview["changes"] == preview["refused"] == preview["stopped"] == []


@pytest.mark.parametrize("text", ["rules: [{for: everyone, max: {memroy: 1Gi}}]", "a: [", ""])
def test_a_bad_file_is_refused_as_apply_refuses_it(busy, text):
    with pytest.raises(DibsError) as previewed:
        busy.client.preview_policy(text, file_name="bad.yaml")
    with pytest.raises(DibsError) as applied:
        busy.client.apply_policy(text, file_name="bad.yaml")

    assert str(previewed.value) == str(applied.value)


def test_a_period_needs_its_unit(busy):
    for ask in (partial(site_history, busy.client), lambda since: busy.client.preview_policy("{}", since=since)):
        with pytest.raises(DibsError, match=r"since: .*7"):
            ask("7")


def test_with_no_history_it_says_so_and_still_reports_projects(busy):
    busy.client.apply_project("name: study\nsteps: {fit: {command: 'true', cpu: 3}}", file_name="study.yaml")

    preview = busy.client.preview_policy("rules: [{for: everyone, max: {cpu: 2}}]", since="0.001s")
    busy.client.delete_project("study")

    assert preview["summary"] == [
        "Some saved projects would no longer run.",
        "There are no jobs in this period to replay, so nothing can be said about waits.",
    ]
    (step,) = preview["projects"]
    assert "/study can no longer run as saved. It asks for 3 CPUs" in step


def test_the_jobs_that_wait_now_are_played_forward(site):
    running = site.submit(gated("first"), cpu=3, time_limit="1h", name="first")
    wide, narrow = (site.submit(["true"], cpu=cpu, time_limit="2h", name=f"{cpu}") for cpu in (4, 2))
    site.reaches(running, "running")

    preview = site.client.preview_policy("rules: [{for: everyone, quota: {cpu: 3}}]", since="0.001s")

    queue = preview["queue"]
    assert (queue["waiting"], queue["stuck"], queue["sooner"]) == (2, 1, 1)
    stuck, sooner = queue["jobs"]
    assert (stuck["id"], stuck["after"]) == (wide, None)
    assert "3 CPUs" in stuck["message"]
    assert (sooner["id"], sooner["before"] - sooner["after"]) == (narrow, pytest.approx(2 * HOUR))
    assert site.state(wide) == site.state(narrow) == "pending"


class Held:
    """Previews whose processes are stopped as soon as they are seen, so that none can end by itself."""

    def __init__(self, site):
        self.site, self.server = site, psutil.Process(site.client.server()["pid"])
        (site.work / "new.yaml").write_text("rules: [{for: everyone, quota: {cpu: 1}}]")
        self.commands, self.replays = [], []

    def begin(self):
        self.commands.append(self.site.spawn("policy", "preview", "new.yaml", "--since", "30d"))
        return self.commands[-1], self.hold()

    def hold(self):
        self.replays.append(replay := until(self._new_replay, "a replay"))
        replay.suspend()
        return replay

    def _new_replay(self):
        for child in self.server.children():
            with suppress(psutil.Error):
                if child not in self.replays and child.nice() > self.server.nice() and child.num_threads() > 1:
                    return child
        return None


@pytest.fixture
def held(busy):
    held = Held(busy)
    yield held
    for command in held.commands:
        command.kill()
        command.communicate()


def test_jobs_run_meanwhile_a_third_is_refused_and_each_ends_with_its_caller(held):
    (command, replay), _ = held.begin(), held.begin()

    assert held.site.output(held.site.submit(["echo", "meanwhile"])) == "meanwhile\n"
    assert not [file for file in replay.open_files() if "dibs.db" in file.path]
    with pytest.raises(DibsError, match="working on 2 replays already"):
        site_history(held.site.client)

    command.kill()
    until(lambda: not replay.is_running(), "the replay to end")
    assert site_history(held.site.client)["submissions"]


def test_it_ends_when_the_page_that_asked_is_left(held):
    admin, text = Visitor.of(held.site), (held.site.work / "new.yaml").read_text()
    form = {"_token": admin.token(), "_based_on": held.site.client.policy()["version"], "text": text}
    cookie = "; ".join(map("=".join, admin.cookies.items()))
    with closing(HTTPConnection(admin.host)) as page:
        page.request(
            "POST", "/admin/policy", urlencode(form | {"_step": "preview", "_replay": "30d"}), {"Cookie": cookie}
        )
        replay = held.hold()

    until(lambda: not replay.is_running(), "the replay to end")


def test_a_replay_that_dies_is_reported(held):
    command, replay = held.begin()

    replay.kill()

    assert "The replay failed" in command.communicate()[1]


def test_it_ends_when_the_server_stops(held):
    command, replay = held.begin()

    held.site.dibs("server", "stop")

    assert "The server is stopping" in command.communicate()[1]
    until(lambda: not is_alive(replay.pid), "the replay to end")
    held.site.dibs("server", "start", "--cpu", "4", "--memory", "8Gi")
