"""The tables. A change here needs a migration; a test compares the two.

Whatever a user typed that may not be UTF-8 (commands, paths, variables) is kept as JSON, which escapes it.
"""

from dibs.store.schema.machines import clock_offsets, drains, leadership, levels, namespaces, raises, servers
from dibs.store.schema.parts import metadata
from dibs.store.schema.people import (
    audit,
    claimed_groups,
    daily_use,
    policies,
    policy_readers,
    project_runs,
    projects,
    sessions,
    signing_keys,
    tokens,
    usage,
)
from dibs.store.schema.work import (
    NOT_YET_QUEUED,
    array_totals,
    attempts,
    deliveries,
    environments,
    events,
    jobs,
    lost_numbers,
    retention_marks,
    services,
    submissions,
)

__all__ = [
    "NOT_YET_QUEUED",
    "array_totals",
    "attempts",
    "audit",
    "claimed_groups",
    "clock_offsets",
    "daily_use",
    "deliveries",
    "drains",
    "environments",
    "events",
    "jobs",
    "leadership",
    "levels",
    "lost_numbers",
    "metadata",
    "namespaces",
    "policies",
    "policy_readers",
    "project_runs",
    "projects",
    "raises",
    "retention_marks",
    "servers",
    "services",
    "sessions",
    "signing_keys",
    "submissions",
    "tokens",
    "usage",
]
