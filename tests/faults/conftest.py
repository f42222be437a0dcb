import pytest

pytest.register_assert_rewrite("tests.faults.load")

from tests.backends.conftest import best  # noqa: E402

__all__ = ["best"]
