"""Jobs and services, and what has become of them."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from dibs.store.schema.parts import Json, Serial, metadata, partial_index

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
    Index("submissions_with_an_environment", "environment"),
    partial_index("revisions_of_a_service", "service", where="service IS NOT NULL"),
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
    partial_index("unfinished_jobs", "number", "task", where="finished IS NULL"),
    partial_index("jobs_not_yet_queued", "state", "waiting_since", where=NOT_YET_QUEUED),
    Index("jobs_of_a_user", "user", "number"),
    Index("jobs_in_a_state", "state", "number", "task"),
    partial_index("jobs_by_their_end", "finished", "number", "task", where="finished IS NOT NULL"),
    partial_index("jobs_of_an_app", "app", "number", where="app IS NOT NULL"),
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
    partial_index("one_live_attempt", "number", "task", where="ended IS NULL", unique=True),
)

events = Table(
    "events",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("number", BigInteger, ForeignKey("submissions.number"), nullable=False),
    Column("task", Integer, nullable=False),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Json, nullable=False),
    Index("events_of_a_job", "number", "task"),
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
    partial_index("deliveries_without_a_body", "number", where="body IS NULL"),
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

# How far retention has got. For "jobs" it is the highest number removed, and for "logs" a time.
retention_marks = Table(
    "retention_marks",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("mark", BigInteger, nullable=False),
)

# Numbers that may have been given to jobs which a restore did not bring back.
lost_numbers = Table(
    "lost_numbers",
    metadata,
    Column("first", BigInteger, primary_key=True, autoincrement=False),
    Column("last", BigInteger, nullable=False),
)
