"""What a command is given, and what is reported of its end."""

import os
import shutil
import stat

import pytest

from dibs.core.jobs.ids import JobId
from dibs.core.resources import Amount, on_devices
from dibs.core.text.units import MIB
from tests.backends.harness import AWAIT_GO, Harness, alive

JOB, OTHER = JobId(1), JobId(2)

ENDINGS = {
    "success": ("true", 0),
    "failure": ("exit 42", 42),
    "a signal": ("kill -USR1 $$", 138),
    "an interrupt, which background jobs of a shell would ignore": ("kill -INT $$", 130),
    "signalling its whole process group on the way out": ("trap '' TERM; kill 0; exit 7", 7),
}


@pytest.mark.parametrize(("script", "status"), ENDINGS.values(), ids=ENDINGS)
def test_the_true_status_and_all_the_output_are_kept(best: Harness, script: str, status: int) -> None:
    best.shell(JOB, f"echo out; echo err >&2; {script}")

    report = best.exit_of(JOB)
    assert (report.exit_code, report.interrupted, report.out_of_memory, report.problem) == (status, False, False, None)
    assert best.log(JOB) == b"out\nerr\n"


def test_arguments_arrive_byte_for_byte(best: Harness) -> None:
    arguments = [
        "",
        "a b",
        "$(touch hacked)",
        "'\"\\",
        "*",
        "line\nbreak",
        "-i",
        "${V0}",
        "é",
        os.fsdecode(b"\xff\xfe"),
    ]
    best.run(JOB, "printf", r"%s\0", *arguments)

    assert best.exit_of(JOB).exit_code == 0
    assert best.log(JOB).split(b"\0")[:-1] == [os.fsencode(argument) for argument in arguments]


def test_the_environment_arrives_as_given_and_never_shows_in_ps(best: Harness) -> None:
    given = {
        "BASH_FUNC_module%%": "() {  echo $1\n}",
        "dotted.name": "`touch hacked` ${V1} \\c #",
        "-u": "PATH",
        "IFS": "x",
        "OPTIND": "not a number",
        "PS1": "",
        "DIRECTORY": "mine",
        "BYTES": os.fsdecode(b"\xff"),
        "TOKEN": "hunter2",
    }
    best.run(JOB, "env", "-0", environment=given)
    best.run(OTHER, "sleep", "1000", environment=given)

    assert best.exit_of(JOB).exit_code == 0
    seen = dict(entry.split("=", 1) for entry in os.fsdecode(best.log(JOB)).split("\0")[:-1])
    assert given.items() <= seen.items()
    ours = [name for name in seen if name.startswith(("DIBS_", "CUDA_")) or name.endswith("_THREADS")]
    assert seen.keys() - given.keys() - set(ours) == {"PATH"}
    assert "hunter2" not in " ".join(best.shim(OTHER).cmdline())


def test_odd_names_of_programs_and_directories(best: Harness) -> None:
    directory = best.directory / os.fsdecode(b"a b\n$c\xff")
    directory.mkdir()
    shutil.copy("/bin/pwd", directory / "lr=0.1")
    best.run(JOB, "./lr=0.1", directory=directory)

    assert best.exit_of(JOB).exit_code == 0
    assert best.log(JOB) == os.fsencode(directory.resolve()) + b"\n"


def test_a_job_starts_with_a_clean_slate_and_its_files_in_the_spool_are_private(local: Harness) -> None:
    local.shell(JOB, "cat; umask; ls /proc/$$/fd; grep -E 'Sig(Ign|Blk)' /proc/self/status")
    os.umask(umask := os.umask(0o22))

    assert local.exit_of(JOB).exit_code == 0
    mask, *descriptors, _, blocked, _, ignored = local.log(JOB).decode().split()
    assert (int(mask, 8), descriptors) == (umask, ["0", "1", "2"])
    assert (int(blocked, 16) | int(ignored, 16)) & 0x7FFFFFFF == 0  # Above these are the C library's own.
    assert stat.S_IMODE(local.spool.stat().st_mode) == 0o700
    assert {path.stat().st_mode & 0o027 for path in local.spool.rglob("*")} == {0}


def test_a_command_that_cannot_start_says_why_in_its_log(best: Harness) -> None:
    (best.directory / "data").touch()
    best.run(JobId(1), "no-such-program")
    best.run(JobId(2), "./data")
    best.run(JobId(3), "true", directory=best.directory / "vanished")
    best.run(JobId(4), "true", "x" * MIB)

    expected = {1: (127, b"no-such-program"), 2: (126, b"./data"), 3: (126, b"vanished"), 4: (126, b"too long")}
    for number, (status, words) in expected.items():
        assert best.exit_of(JobId(number)).exit_code == status
        assert words in best.log(JobId(number))


def test_an_attempt_that_cannot_be_recorded_is_not_launched(best: Harness) -> None:
    (best.spool / "jobs" / str(JOB)).touch()
    best.shell(JOB, "echo ran > ran")

    report = best.exit_of(JOB)
    assert report.exit_code is None
    assert "could not be launched" in report.problem
    assert best.text("ran") == ""


def test_what_a_command_leaves_behind_is_gone_before_its_exit_is_reported(local: Harness) -> None:
    local.shell(JOB, f"(setsid sh -c 'sleep 1000 & echo $! > daemon; wait' &); {AWAIT_GO}")
    daemon = local.process("daemon")
    local.go()

    assert local.exit_of(JOB).exit_code == 0
    assert not alive(daemon)


def test_a_job_ends_even_if_an_outsider_holds_its_output_open(best: Harness) -> None:
    best.shell(JOB, f"echo $$ > pid; echo hello; {AWAIT_GO}")
    outsider = os.open(f"/proc/{best.process('pid').pid}/fd/2", os.O_WRONLY)
    best.go()

    assert best.exit_of(JOB).exit_code == 0
    assert best.log(JOB) == b"hello\n"
    os.close(outsider)


def test_a_job_keeps_its_gpu_across_a_restart_and_sees_no_other(best: Harness) -> None:
    first, second = (Amount(1000, 64 * MIB, on_devices([device], 1000)) for device in (0, 1))
    script = f'echo "[$CUDA_VISIBLE_DEVICES]"; {AWAIT_GO}'
    best.shell(JobId(1), script, second)
    best.restart()
    for number, amount in enumerate([second, first, Amount(1000, 64 * MIB)], start=1):
        best.shell(JobId(number), script, amount)
    best.go()

    assert [best.exit_of(JobId(number)).exit_code for number in (1, 2, 3)] == [0, 0, 0]
    assert [best.log(JobId(number)) for number in (1, 2, 3)] == [b"[1]\n", b"[0]\n", b"[]\n"]


def test_many_short_jobs_are_each_reported_once(local: Harness) -> None:
    jobs = [JobId(1, task) for task in range(60)]
    for job in jobs:
        local.shell(job, "exit $DIBS_TASK_ID")

    assert [local.exit_of(job).exit_code for job in jobs] == list(range(60))
    assert {len(local.exits(job)) for job in jobs} == {1}
