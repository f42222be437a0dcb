import os

import pytest

from tests.shared.lab import open_lab

# Only root can make accounts, and serve them.
collect_ignore_glob = [] if os.geteuid() == 0 else ["test_*.py"]


@pytest.fixture(scope="module")
def lab():
    """Four new Unix users and their shared server, which the module's earlier tests have used too."""
    with open_lab() as opened:
        yield opened
