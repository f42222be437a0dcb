"""The store's own tests, on PostgreSQL."""

from tests.store.test_backups import *  # noqa: F403
from tests.store.test_daily_use import *  # noqa: F403
from tests.store.test_deliveries import *  # noqa: F403
from tests.store.test_endings import *  # noqa: F403
from tests.store.test_levels import *  # noqa: F403
from tests.store.test_namespaces import *  # noqa: F403
from tests.store.test_queries import *  # noqa: F403
from tests.store.test_retention import *  # noqa: F403
from tests.store.test_rows import *  # noqa: F403
from tests.store.test_schema import *  # noqa: F403
