import re
from pathlib import Path

import pytest

from dibs.backends.contract import Program
from dibs.backends.local.programs import problem_with

REFUSED = {
    "no command": ([], "{home}", {}, "Put one after --"),
    "a missing directory": (["true"], "{home}/gone", {}, "gone does not exist"),
    "a file for a directory": (["true"], "{home}/data", {}, "is not a directory"),
    "a relative directory": (["true"], ".", {}, "full path"),
    "an unknown command": (["pyhton"], "{home}", {}, "Check its spelling"),
    "a command that only the server's PATH has": (["true"], "{home}", {"PATH": "/nowhere"}, "the job's PATH"),
    "a missing path": (["./gone"], "{home}", {}, "gone does not exist"),
    "a file that is not executable": (["./data"], "{home}", {}, r"chmod \+x"),
    "a directory for a command": (["/usr"], "{home}", {}, "is a directory"),
    "a script without ./": (["my-tool"], "{home}", {}, r"write \./my-tool"),
    "a whole command line as one word": (["ls /tmp | wc"], "{home}", {}, r"sh -c 'ls /tmp \| wc'"),
    "a shell's own word": (["cd", "/tmp"], "{home}", {}, "sh -c 'cd /tmp'"),
    "an assignment": (["A=1", "env"], "{home}", {}, "sh -c 'A=1 env'"),
    "a script saved on Windows": (["./windows"], "{home}", {}, "Windows line endings"),
    "a missing interpreter": (["./moved"], "{home}", {}, "interpreter /gone/python"),
    "a name too long for any file": (["x" * 5000], "{home}", {}, "was not found"),
    "a NUL": (["echo", "a\0b"], "{home}", {}, "NUL"),
    "text that is no bytes": (["true"], "{home}", {"A": "\ud800"}, "surrogate"),
    "= in a variable's name": (["true"], "{home}", {"A=B": "c"}, "without '='"),
}
ACCEPTED = {
    "by the default PATH": (["true"], {}),
    "by a path from its directory": (["./my-tool"], {}),
    "by a relative entry in its PATH": (["my-tool"], {"PATH": "/nowhere:."}),
}


@pytest.fixture
def home(tmp_path: Path) -> str:
    (tmp_path / "data").touch()
    (tmp_path / "my-tool").touch(0o700)
    for name, text in {"windows": b"#!/bin/sh\r\ntrue\r\n", "moved": b"#! /gone/python -u\n"}.items():
        (tmp_path / name).touch(0o700)
        (tmp_path / name).write_bytes(text)
    return str(tmp_path)


@pytest.mark.parametrize(("command", "directory", "environment", "fix"), REFUSED.values(), ids=REFUSED)
def test_refused(home: str, command: list[str], directory: str, environment: dict[str, str], fix: str) -> None:
    program = Program(command, directory.format(home=home), environment)
    assert re.search(fix, problem_with(program, command_may_appear=False))


@pytest.mark.parametrize(("command", "environment"), ACCEPTED.values(), ids=ACCEPTED)
def test_accepted(home: str, command: list[str], environment: dict[str, str]) -> None:
    assert problem_with(Program(command, home, environment), command_may_appear=False) is None


def test_an_earlier_job_may_yet_build_the_command(home: str) -> None:
    assert problem_with(Program(["./gone"], home, {}), command_may_appear=True) is None
