"""Under a root launcher, all of a replica is its user's, and so is the connection to it."""

import asyncio
import fcntl
import os
import pwd
import socket
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from dibs.core.jobs.ids import AttemptId
from dibs.core.jobs.model import Wanted
from dibs.core.policy.model import Listen
from tests.backends.harness import SERVER_ID, Harness
from tests.backends.replicas import GREET, JOB, TELL_ADDRESS, address, greeting, health, idle, sidecar


def change_accounts(*command: str) -> None:
    """Takes turns with the shared server's tests: these tools give up if they keep finding their files locked."""
    with (Path(__file__).parents[1] / "shared/lab.py").open() as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        subprocess.run(command, check=True)


@pytest.fixture(scope="module")
def bo() -> Iterator[pwd.struct_passwd]:
    name = f"bo-{os.urandom(3).hex()}"
    change_accounts("useradd", "--no-log-init", "--no-create-home", "--user-group", name)
    yield pwd.getpwnam(name)
    change_accounts("userdel", "--force", name)


@pytest.fixture(params=[True, False], ids=["cgroups_if_offered", "without_cgroups"])
def shared(request: pytest.FixtureRequest, bo: pwd.struct_passwd) -> Iterator[Harness]:
    with tempfile.TemporaryDirectory(prefix="dibs-test-", dir="/tmp") as root:
        Path(root).chmod(0o755)
        harness = Harness(Path(root), use_cgroups=request.param, shared_with=bo.pw_name)
        os.chown(harness.directory, bo.pw_uid, bo.pw_gid)
        yield harness
        harness.tear_down()
        assert harness.cgroups() == []


def test_side_cars_and_checks_run_as_the_user_and_the_server_can_read_their_logs(shared, bo) -> None:
    shared.replica(JOB, idle("main"), sidecars=[sidecar("a", f"id -u; {idle('a')}")], health=health("id -u; exit 1"))

    assert shared.checks(JOB, 1)[0] == f"it exited with status 1: {bo.pw_uid}"
    assert shared.until(lambda: shared.log(JOB, "a")) == b"%d\n" % bo.pw_uid
    log = Path(shared.record(JOB).directory, "sidecar.a/log.0")
    rights = [(path.stat().st_gid, path.stat().st_mode & 0o777) for path in (log.parent, log)]
    assert rights == [(SERVER_ID, 0o750), (SERVER_ID, 0o640)]

    shared.process("main").kill()
    assert shared.exit_of(JOB).exit_code == 137


def test_a_socket_is_reached_as_its_user_across_restarts(shared, bo) -> None:
    work = shared.replica(JOB, f"{TELL_ADDRESS}; {GREET}", listen=Listen.SOCKET)
    directory = Path(address(shared)).parent
    assert (stat.S_IMODE(directory.stat().st_mode), directory.stat().st_uid) == (0o700, bo.pw_uid)
    assert greeting(shared) == b"hello %d" % bo.pw_uid

    shared.kill_launcher()
    shared.restart()
    shared.order(JOB, Wanted.RUN, work)

    async def greetings() -> list[bytes]:
        async def one() -> bytes:
            with await shared.backend.connect(AttemptId(JOB, 1)) as connection:
                return await shared.loop.sock_recv(connection, 100)

        return await asyncio.gather(*(one() for _ in range(24)))

    assert shared.loop.run_until_complete(greetings()) == [b"hello %d" % bo.pw_uid] * 24
    shared.stop(JOB)
    shared.exit_of(JOB)
    assert not directory.exists()


def test_the_users_port_is_reached(shared) -> None:
    shared.replica(JOB, GREET, listen=Listen.PORT)

    assert greeting(shared) == b"hello"


@pytest.mark.parametrize("listen", Listen)
def test_what_another_user_has_put_at_the_address_is_never_called(shared, listen: Listen) -> None:
    shared.replica(JOB, f"{TELL_ADDRESS}; exec sleep 1000", listen=listen)
    where = address(shared)
    with pytest.raises((ConnectionRefusedError, FileNotFoundError)):
        shared.connect(JOB)

    if listen is Listen.PORT:
        stranger = socket.create_server(("127.0.0.1", int(where)))
    else:
        stranger = socket.create_server(where, family=socket.AF_UNIX)
        Path(where).chmod(0o777)
    with stranger:
        with pytest.raises(PermissionError):
            shared.connect(JOB)
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()
