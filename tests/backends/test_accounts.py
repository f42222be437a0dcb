"""What the launcher refuses, whatever the server asks of it."""

import os

import pytest

from dibs.backends.contract import Program, Work
from dibs.backends.local.launcher.accounts import NotAllowed, account_for
from dibs.backends.local.launcher.messages import decode_order, encode
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Wanted
from tests.backends.harness import SMALL

LAUNCH = dict.fromkeys(("cpu", "memory", "cpu_limit", "memory_limit", "log_cap"), 1)
ORDER = {"kind": "run", "job": "12_3", "attempt": 1, "grace": 0, "launch": LAUNCH}
MALFORMED = {
    "a path for a job": {"job": "../12"},
    "a path for an attempt": {"attempt": "1/../../token"},
    "a line of the record for a limit": {"launch": LAUNCH | {"memory_limit": "1\nexited 0"}},
}
DAEMON = 1


@pytest.mark.parametrize("change", MALFORMED.values(), ids=MALFORMED)
def test_an_order_holds_numbers_where_numbers_belong(change):
    assert decode_order(encode(ORDER)) == ORDER
    with pytest.raises(ValueError, match="not well formed"):
        decode_order(encode(ORDER | change))


@pytest.mark.parametrize(
    ("user", "why"),
    [("root", "nothing as root"), ("0", "no Unix account"), ("a\0b", "no Unix account"), ("daemon", "server's own")],
)
def test_accounts_that_run_no_jobs(user, why):
    with pytest.raises(NotAllowed, match=why):
        account_for(user, server_uid=DAEMON)


def test_a_personal_launcher_never_runs_another_users_work_as_its_own(best):
    program = Program(["touch", "ran"], str(best.directory), {"PATH": os.defpath})
    best.order(JobId(1), Wanted.RUN, Work("test", "bo", program, SMALL))

    assert "started with --shared can run work as bo" in best.exit_of(JobId(1)).problem
    assert not (best.directory / "ran").exists()
