"""A replica is told where to listen, and the server reaches that and nothing else."""

import asyncio
import os
import socket
import stat
from pathlib import Path

import pytest

from dibs.backends.local.dialling import dial_port, dial_socket
from dibs.core.jobs.ids import AttemptId
from dibs.core.jobs.model import Wanted
from dibs.core.policy.model import Listen
from tests.backends.harness import Harness
from tests.backends.replicas import GREET, JOB, OTHER, TELL_ADDRESS, address, greeting, health, idle, sidecar

OUTER = {"DIBS_LISTEN_SOCKET": "/outer", "DIBS_LISTEN_PORT": "1"}
LINK = "ln -s $(cat address) $DIBS_LISTEN_SOCKET"


@pytest.mark.parametrize("listen", Listen)
def test_a_replica_is_reached_across_restarts_until_it_ends(best: Harness, listen: Listen) -> None:
    work = best.replica(JOB, GREET, listen=listen)
    assert greeting(best).startswith(b"hello")

    best.kill_launcher()
    assert greeting(best).startswith(b"hello")

    best.restart()
    best.order(JOB, Wanted.RUN, work)
    assert greeting(best).startswith(b"hello")

    best.stop(JOB)
    best.exit_of(JOB)
    with pytest.raises(ConnectionRefusedError, match="has no address"):
        best.connect(JOB)


@pytest.mark.parametrize("listen", [*Listen, None])
def test_every_process_is_told_the_replicas_address_and_no_other(best: Harness, listen: Listen | None) -> None:
    def telling(name: str) -> str:
        return f"env | grep ^DIBS_LISTEN_ > {name}.told; {idle(name)}"

    parts = {"sidecars": [sidecar("a", telling("a"))], "health": health(telling("check"))}
    best.replica(JOB, telling("main"), listen=listen, environment=OUTER, **parts)

    (told,) = {best.process(name) and best.text(f"{name}.told") for name in ("main", "a", "check")}
    variables = dict(line.split("=") for line in told.splitlines())
    assert list(variables) == {
        Listen.SOCKET: ["DIBS_LISTEN_SOCKET"],
        Listen.PORT: ["DIBS_LISTEN_HOST", "DIBS_LISTEN_PORT"],
    }.get(listen, [])
    assert not variables.items() & OUTER.items()
    with pytest.raises((ConnectionRefusedError, FileNotFoundError)):
        best.connect(JOB)


def test_a_sockets_directory_is_private_and_is_removed_without_following_links(best: Harness) -> None:
    best.replica(JOB, f"{TELL_ADDRESS}; exec sleep 1000", listen=Listen.SOCKET)
    directory = Path(address(best)).parent
    assert len(address(best)) < 60
    assert (stat.S_IMODE(directory.stat().st_mode), directory.stat().st_uid) == (0o700, os.geteuid())
    (directory / "nested").mkdir()
    (directory / "nested/link").symlink_to(best.directory)

    best.restart()
    best.stop(JOB)
    best.exit_of(JOB)

    assert not directory.exists()
    assert best.text("address")


def test_a_link_in_place_of_the_socket_is_not_followed(best: Harness) -> None:
    best.replica(JOB, f"{TELL_ADDRESS}; {GREET}", listen=Listen.SOCKET)
    best.replica(OTHER, f"until [ -s address ]; do sleep 0.02; done; {LINK}; {idle('other')}", listen=Listen.SOCKET)
    best.process("other")
    assert greeting(best).startswith(b"hello")

    with pytest.raises(PermissionError):
        best.connect(OTHER)


def test_a_full_queue_of_connections_is_waited_out(best: Harness) -> None:
    best.replica(JOB, f"{TELL_ADDRESS}; exec sleep 1000", listen=Listen.SOCKET)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address(best))
        listener.listen(0)
        with best.connect(JOB):
            second = best.loop.create_task(best.backend.connect(AttemptId(JOB, 1)))
            best.observe()
            assert not second.done()

            listener.accept()[0].close()

            with best.loop.run_until_complete(second) as connection:
                assert connection.getpeername() == address(best)


def test_a_port_is_reached_only_if_the_owner_listens_there() -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with asyncio.run(dial_port(port, os.geteuid())) as connection:
            assert connection.getpeername() == ("127.0.0.1", port)
        with pytest.raises(PermissionError, match="Another user is listening"):
            asyncio.run(dial_port(port, os.geteuid() + 1))


def test_a_socket_is_reached_only_if_it_is_the_owners(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)  # The full path may be too long to bind.
    with socket.create_server("socket", family=socket.AF_UNIX), pytest.raises(PermissionError):
        dial_socket(str(tmp_path / "socket"), os.geteuid() + 1)
