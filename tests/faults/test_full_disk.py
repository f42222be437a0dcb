"""The home is on a small disk of its own, which something else fills. Jobs work on another."""

import json
import os
import resource
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from dibs import DibsError
from dibs.core.events import TimelineEvent
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import JobState
from dibs.core.reasons import Reason
from dibs.server.writer.event_log import EventLog
from tests.backends.harness import AWAIT_GO, Harness, alive
from tests.monitoring.scraping import probes
from tests.site import Site, gated, is_alive, until

PAGE = resource.getpagesize()  # A tmpfs deals out room in these.
JOB, OTHER = JobId(1), JobId(2)


@contextmanager
def small_disk(folder):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "dibs-test", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full(disk):
    with (disk / "filler").open("wb", buffering=0) as filler:
        filler.write(bytes(8 * 2**20))
    assert os.statvfs(disk).f_bavail == 0
    try:
        yield
    finally:
        (disk / "filler").unlink()


@pytest.fixture
def site(tmp_path):
    with small_disk(tmp_path / "home"), closing(Site(tmp_path)) as site:
        yield site


@pytest.fixture
def local(tmp_path):
    with small_disk(tmp_path / "spool"):
        yield (harness := Harness(tmp_path, use_cgroups=True))
        harness.tear_down()
        assert harness.cgroups() == []


def test_changes_are_refused_running_work_goes_on_and_the_server_recovers_by_itself(site):
    view = site.start("--cpu", "2", "--memory", "2Gi").client.server()
    ending, lasting = site.submit(gated("ending", then="exit 3")), site.submit(gated("lasting"))
    waiting = site.submit(gated("waiting", then="exit 4"))
    pids = site.started("ending"), site.started("lasting")
    site.release("waiting")

    with full(site.home):
        assert "nothing changed: database or disk is full" in site.refusal("submit", "--", *gated("refused"))
        site.release("ending")
        until(lambda: not is_alive(pids[0]))
        with pytest.raises(DibsError, match="disk is full"):
            site.client.cancel(lasting)
        assert [site.state(job) for job in (ending, lasting, waiting)] == ["running", "running", "pending"]
        assert probes(view["url"]) == [200, 503]

    assert [site.client.wait(job)["exit_code"] for job in (ending, waiting)] == [3, 4]
    assert (probes(view["url"]), is_alive(pids[1])) == ([200, 200], True)
    assert [len(site.lines(f"{name}.started")) for name in ("ending", "lasting", "waiting", "refused")] == [1, 1, 1, 0]

    with full(site.home):  # This time it has nothing to save, so only to be asked makes it try.
        with pytest.raises(DibsError, match="disk is full"):
            site.submit(["true"])
        site.client.dry_run(["true"])  # It is answered once the writer is back, and writes nothing.
        assert probes(view["url"]) == [200, 503]
    until(lambda: probes(view["url"]) == [200, 200], "it to be ready")
    assert site.client.server()["pid"] == view["pid"]


def test_a_server_is_not_started_on_a_full_disk(site):
    with full(site.home):
        assert "No space left on device. Free some space" in site.refusal("ls")
    assert not (site.home / "dibs.db").exists()


def test_an_exit_status_that_cannot_be_written_is_held_until_it_can(local):
    local.shell(JOB, f"echo $$ > pid; {AWAIT_GO}; exit 42")
    command, shim, record = local.process("pid"), local.shim(JOB), local.record(JOB)
    local.close()
    file, room_for_half_of_it = Path(record.path), len("#\nexited 4")
    record.write("#" * (PAGE - file.stat().st_size - len("#\n") - room_for_half_of_it))

    with full(local.spool):
        local.go()
        local.until(lambda: not alive(command) and file.stat().st_size == PAGE)
        local.open()
        local.freeze(JOB)
        assert (local.exits(JOB), alive(shim)) == ([], True)

    assert local.exit_of(JOB).exit_code == 42


def test_a_launch_waits_for_room_and_can_be_called_off_meanwhile(local):
    with full(local.spool):
        for job in JOB, OTHER:
            local.shell(job, "echo $DIBS_JOB_ID >> ran")
        local.stop(OTHER)
        assert (local.exit_of(OTHER).interrupted, local.exits(JOB), local.text("ran")) == (True, [], "")

    assert (local.exit_of(JOB).exit_code, local.text("ran")) == (0, "1\n")


def test_a_job_goes_on_without_its_output_and_its_log_says_so(local):
    flood = "head -c 200000 /dev/zero && touch flooded"
    local.shell(JOB, f"echo before; {AWAIT_GO}; {flood}; until [ -e end ]; do echo after; sleep 0.02; done")
    local.until(lambda: local.log(JOB))

    with full(local.spool):
        local.go()
        local.until((local.directory / "flooded").exists)
    local.until(lambda: local.log(JOB).endswith(b"after\n"))
    (local.directory / "end").touch()

    assert local.exit_of(JOB).exit_code == 0
    assert local.log(JOB).startswith(b"before\n")
    assert b"dropped here, since the disk was full" in local.log(JOB)


def test_the_log_of_steps_is_left_with_whole_lines(tmp_path):
    def step(number):
        return TimelineEvent(JobId(number), 0, "submitted", JobState.PENDING, Reason("queued", "It has come in."))

    with small_disk(tmp_path / "home") as disk, closing(EventLog(disk / "events")) as log:
        log.write([step(1)])
        with full(disk):
            log.write([step(2)] * PAGE)
        log.write([step(3)])
        assert [json.loads(line)["job"] for line in (disk / "events").read_text().splitlines()] == ["1", "3"]
