"""The root process that a shared server leaves behind when it gives up root. It does three things, on request.

A request is one byte on standard input, with a socket to serve: start a launcher there, check a program as its user,
or connect to a replica's socket as its user.
"""

import errno
import json
import os
import signal
import socket
import subprocess
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from dibs.backends.contract import Program
from dibs.backends.local import programs
from dibs.backends.local.dialling import dial_socket
from dibs.backends.local.interpreter import LAUNCHER, PATIENCE, running
from dibs.backends.local.launcher.accounts import NotAllowed, account_for

NEW_LAUNCHER, CHECK, DIAL = b"L", b"C", b"D"
CHECK_PATIENCE = 10  # Seconds. The user's directory may be on a file server that has gone away.


def main(spool: str, cgroups: str, server_pid: str, server_uid: str) -> None:
    os.chdir(spool)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # So the kernel reaps those that answer.
    requests, launcher = socket.socket(fileno=0), None
    while (request := socket.recv_fds(requests, 1, 1))[1]:
        kind, (line,), *_ = request
        with suppress(OSError):  # Such as no room for another process. The server sees its socket close.
            if kind == NEW_LAUNCHER:
                _end(launcher, patience=0)
                command = running(LAUNCHER, ".", cgroups, server_pid, server_uid)
                launcher = subprocess.Popen(command, stdin=line, stdout=line)
            elif os.fork() == 0:
                requests.close()
                _answer(line, _dial if kind == DIAL else _check, int(server_uid))
        os.close(line)
    _end(launcher, PATIENCE)


def _end(launcher: subprocess.Popen[bytes] | None, patience: float) -> None:
    if launcher is not None:
        with suppress(subprocess.TimeoutExpired):
            launcher.wait(patience)
        launcher.kill()


def _answer(descriptor: int, answer: Callable[[socket.socket, Any, int], None], server_uid: int) -> NoReturn:
    try:
        signal.alarm(2 * CHECK_PATIENCE)
        os.chdir("/")
        with socket.socket(fileno=descriptor) as line, line.makefile("rb") as question, suppress(ConnectionError):
            if text := question.read():  # The server may have given up.
                answer(line, json.loads(text), server_uid)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _check(line: socket.socket, question: Any, server_uid: int) -> None:
    user, program, command_may_appear = question
    try:
        account_for(user, server_uid).become()
        problem = programs.problem_with(Program(*program), command_may_appear=command_may_appear)
    except NotAllowed as error:
        problem = programs.cannot_run(error)
    line.sendall(json.dumps(problem).encode())


def _dial(line: socket.socket, question: Any, server_uid: int) -> None:
    """Sends the connection, or else the number and text of the error."""
    user, path = question
    try:
        account_for(user, server_uid).become()
        connection = dial_socket(path, os.geteuid())
    except NotAllowed as error:
        line.sendall(json.dumps([errno.EACCES, str(error)]).encode())
    except OSError as error:
        line.sendall(json.dumps([error.errno, error.strerror]).encode())
    else:
        socket.send_fds(line, [b"[]"], [connection.fileno()])
