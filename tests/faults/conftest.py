import os

import pytest

pytest.register_assert_rewrite("tests.faults.load")

from tests.backends.conftest import best  # noqa: E402

__all__ = ["best"]

# Only root can mount a disk.
collect_ignore = [] if os.geteuid() == 0 else ["test_full_disk.py"]
