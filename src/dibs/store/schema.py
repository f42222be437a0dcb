"""The tables. A change here needs a migration; a test compares the two.

Whatever a user typed that may not be UTF-8 (commands, paths, variables) is kept as JSON, which escapes it.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_key",
        "fk": "%(table_name)s_to_%(referred_table_name)s",
        "ck": "%(table_name)s_%(constraint_name)s",
    }
)

Json = JSON(none_as_null=True)
Serial = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers rows only in a plain INTEGER key.


def _partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


# By digest, since one shell submits the same few kilobytes thousands of times.
environments = Table(
    "environments",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("variables", Json, nullable=False),
)

submissions = Table(
    "submissions",
    metadata,
    Column("number", Serial, primary_key=True, autoincrement=False),
    Column("user", Text, nullable=False),
    Column("command", Json, nullable=False),
    Column("directory", Json, nullable=False),
    Column("environment", Text, ForeignKey("environments.digest"), nullable=False),
    Column("is_array", Boolean, nullable=False),
    Column("task_limit", Integer),
    Column("after", Json, nullable=False),
    Column("unmet", Json, nullable=False),
    Column("idempotency_key", Text),
    Column("fingerprint", Text),
    Column("asked", Json),
    Column("webhook", Text),
    # These four are for a revision of a service.
    Column("service", BigInteger),
    Column("came_up", Boolean),
    Column("recipe", Json),
    Column("listen", Text),
    UniqueConstraint("user", "idempotency_key", name="one_submission_per_key"),
    _partial_index("revisions_of_a_service", "service", where="service IS NOT NULL"),
)

# Only a gang's first rank ever queues.
NOT_YET_QUEUED = "state = 'pending' AND waiting_since IS NULL AND (nodes = 1 OR task = 0)"

jobs = Table(
    "jobs",
    metadata,
    Column("number", BigInteger, ForeignKey("submissions.number"), primary_key=True),
    Column("task", Integer, primary_key=True),
    Column("user", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("cpu", BigInteger, nullable=False),
    Column("memory", BigInteger, nullable=False),
    Column("gpu", Integer, nullable=False),
    Column("gpu_model", Text),
    Column("place", Json),
    Column("slots", Integer, nullable=False),
    Column("nodes", Integer, nullable=False),
    Column("pool", Text),
    Column("fallback", Boolean),
    Column("cpu_limit", BigInteger),
    Column("memory_limit", BigInteger),
    Column("app", Text),
    Column("app_version", Text),
    Column("profile", Text),
    Column("image", Text),
    Column("pull_policy", Text),
    Column("time_limit", Double),
    Column("priority", Text, nullable=False),
    Column("preempt", Text, nullable=False),
    Column("retries", Integer, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Json),
    Column("attempt", Integer),
    Column("holds", Json),
    Column("claim", Json),
    Column("submitted", Double, nullable=False),
    Column("started", Double),
    Column("finished", Double),
    Column("exit_code", Integer),
    Column("cpu_time", Double),
    Column("peak_memory", BigInteger),
    Column("waiting_since", Double),
    Column("waited", Double, nullable=False),
    Column("passed_over", Boolean, nullable=False),
    Column("paused", Boolean, nullable=False),
    Column("not_before", Double),
    Column("failures", Integer, nullable=False),
    Column("preemptions", Integer, nullable=False),
    Column("doublings", Integer, nullable=False),
    Column("replica", Json),
    Column("setback", Json),
    Column("verdict", Json),
    CheckConstraint("cpu > 0 AND memory > 0 AND gpu >= 0", name="ask_for_something"),
    CheckConstraint("(finished IS NOT NULL) = (state IN ('succeeded', 'failed', 'cancelled'))", name="end_is_dated"),
    CheckConstraint("finished IS NULL OR waiting_since IS NULL", name="finished_is_not_queued"),
    _partial_index("unfinished_jobs", "number", "task", where="finished IS NULL"),
    _partial_index("jobs_not_yet_queued", "state", "waiting_since", where=NOT_YET_QUEUED),
    Index("jobs_of_a_user", "user", "number"),
    Index("jobs_in_a_state", "state", "number", "task"),
    _partial_index("jobs_by_their_end", "finished", "number", "task", where="finished IS NOT NULL"),
    _partial_index("jobs_of_an_app", "app", "number", where="app IS NOT NULL"),
)

# Of each submission that has tasks: how many are in each state, and the first start, last end, sum and peak of theirs.
array_totals = Table(
    "array_totals",
    metadata,
    Column("number", Serial, ForeignKey("submissions.number"), primary_key=True, autoincrement=False),
    Column("state", Text, nullable=False),
    Column("counts", Json, nullable=False),
    Column("started", Double),
    Column("finished", Double),
    Column("cpu_time", Double),
    Column("peak_memory", BigInteger),
)

# A live row is also the committed effect: `wanted`, addressed to `controller`.
attempts = Table(
    "attempts",
    metadata,
    Column("number", BigInteger, primary_key=True),
    Column("task", Integer, primary_key=True),
    Column("attempt", Integer, primary_key=True),
    Column("amount", Json, nullable=False),
    Column("wanted", Text, nullable=False),
    Column("stop_cause", Text),
    Column("node", Text, nullable=False),
    Column("controller", Text, nullable=False),
    Column("started", Double, nullable=False),
    Column("turn_started", Double, nullable=False),
    Column("ran_before", Double, nullable=False),
    Column("protected", Boolean, nullable=False),
    Column("has_cpu", Boolean, nullable=False),
    Column("kill_at", Double),
    Column("ended", Double),
    Column("metered", Double, nullable=False),
    Column("backend", Text, nullable=False),
    Column("pool", Text),
    Column("cost", Integer, nullable=False),
    Column("adopted", Boolean, nullable=False),
    ForeignKeyConstraint(["number", "task"], ["jobs.number", "jobs.task"]),
    CheckConstraint("ended IS NULL OR ended >= started", name="end_follows_start"),
    _partial_index("one_live_attempt", "number", "task", where="ended IS NULL", unique=True),
)

steps = Table(
    "steps",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("number", BigInteger, ForeignKey("submissions.number"), nullable=False),
    Column("task", Integer, nullable=False),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Json, nullable=False),
    Index("steps_of_a_job", "number", "task"),
)

# The calls to webhooks that are still owed. `user` asked for it, or else the policy did.
deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("number", BigInteger, ForeignKey("submissions.number"), nullable=False),
    Column("user", Text),
    Column("url", Text, nullable=False),
    Column("receiver", Text, nullable=False),
    Column("due", Double, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("body", Text),
    Index("deliveries_in_turn", "receiver", "due"),
    _partial_index("deliveries_without_a_body", "number", where="body IS NULL"),
)

# A name keeps its id, and so its address, however often it is stopped and started.
services = Table(
    "services",
    metadata,
    Column("id", Serial, primary_key=True, autoincrement=False),
    Column("owner", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("revision", BigInteger, ForeignKey("submissions.number"), nullable=False),
    Column("terms", Json, nullable=False),
    Column("health", Json),
    Column("listen", Text),
    Column("tie_break", Text, nullable=False),
    Column("autoscale", Json),
    Column("idle_timeout", Double),
    Column("shared_with", Json, nullable=False),
    Column("started", Double, nullable=False),
    Column("wanted", Integer, nullable=False),
    Column("stopped", Json),
    Column("is_over", Boolean, nullable=False),
    Column("next_task", Integer, nullable=False),
    Column("deadline", Double),
    Column("rollout_deadline", Double),
    Column("floor", Integer, nullable=False),
    Column("demand", Double),
    Column("lull", Json),
    Column("manual_until", Double),
    Column("last_wanted", Integer, nullable=False),
    UniqueConstraint("name", "owner", name="one_service_per_name"),
    CheckConstraint("wanted >= 0", name="count_is_not_negative"),
)

drains = Table(
    "drains",
    metadata,
    Column("node", Text, primary_key=True),
    Column("by", Text, nullable=False),
    Column("since", Double, nullable=False),
    Column("deadline", Double),
    Column("note", Text),
)

# Where each cluster's live attempts are to be found.
namespaces = Table(
    "namespaces",
    metadata,
    Column("backend", Text, primary_key=True),
    Column("namespace", Text, nullable=False),
)

# Nodes that have been asked for and have not come.
raises = Table(
    "raises",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("node_type", Text, nullable=False),
    Column("since", Double, nullable=False),
    Column("known", Json, nullable=False),
    Column("cpu", BigInteger, nullable=False),
    Column("memory", BigInteger, nullable=False),
    Column("gpu", Integer, nullable=False),
    Column("overdue", Boolean, nullable=False),
)

# For fair share. An account is a user's name, or "group:NAME".
usage = Table(
    "usage",
    metadata,
    Column("account", Text, primary_key=True),
    Column("value", Double, nullable=False),
    Column("at", Double, nullable=False),
)

# What was held on each day in UTC, times the milliseconds. A live attempt is in here up to its `metered`.
daily_use = Table(
    "daily_use",
    metadata,
    Column("day", Integer, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("app", Text, primary_key=True),  # Empty for none.
    Column("cpu", BigInteger, nullable=False),
    Column("gpu", BigInteger, nullable=False),
    Column("memory", Double, nullable=False),
    Column("jobs", Integer, nullable=False),
    Column("cpu_time", Double, nullable=False),
)

# For each period of `step` seconds: amounts times the seconds that they lasted. Old periods are removed.
levels = Table(
    "levels",
    metadata,
    Column("step", Integer, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("seconds", Double, nullable=False),  # In which a server was leading.
    *(Column(f"offered_{name}", Double, nullable=False) for name in ("cpu", "memory", "gpu")),
    *(Column(f"held_{name}", Double, nullable=False) for name in ("cpu", "memory", "gpu", "jobs")),
    *(Column(f"waiting_{name}", Double, nullable=False) for name in ("cpu", "memory", "gpu", "jobs")),
)

policies = Table(
    "policies",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("text", Text, nullable=False),
    Column("applied", Double, nullable=False),
    Column("by", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("changes", Json, nullable=False),
)

# The version that each administrator last read or wrote, which a file with no version of its own is based on.
policy_readers = Table(
    "policy_readers",
    metadata,
    Column("user", Text, primary_key=True),
    Column("version", Integer, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("user", Text, nullable=False),
    Column("name", Text),
    Column("created", Double, nullable=False),
    Column("expires", Double),
    Column("revoked", Double),
    Column("made_by", Text),
    Column("identity", Text),
    UniqueConstraint("digest", name="one_token_per_digest"),
)

# Browsers that are signed in, and links that sign one in.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("is_link", Boolean, nullable=False),
    Column("expires", Double, nullable=False),
    Column("user", Text, nullable=False),
    Column("really", Text),
    Column("vouched_by", Text),
    Column("token", Text),
    Column("identity", Text),
)

# What the sign-in provider said of each user when they last signed in.
claimed_groups = Table(
    "claimed_groups",
    metadata,
    Column("user", Text, primary_key=True),
    Column("groups", Json, nullable=False),
    Column("at", Double, nullable=False),
)

# What the server signs with.
signing_keys = Table(
    "signing_keys",
    metadata,
    Column("purpose", Text, primary_key=True),
    Column("secret", Text, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("at", Double, nullable=False),
    Column("by", Text, nullable=False),
    Column("acting_as", Text),
    Column("action", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("details", Json, nullable=False),
)

projects = Table(
    "projects",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("description", Json, nullable=False),
    Column("steps", Json, nullable=False),
    Column("shared_with", Json, nullable=False),
    Column("updated", Double, nullable=False),
)

# Each person's latest run of a project. `jobs` and `services` are ids, by step.
project_runs = Table(
    "project_runs",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("started", Double, nullable=False),
    Column("jobs", Json, nullable=False),
    Column("services", Json, nullable=False),
)

# What to add to the time since boot to get the server's time.
clock_offsets = Table(
    "clock_offsets",
    metadata,
    Column("boot_id", Text, primary_key=True),
    Column("seconds", Double, nullable=False),
)
