"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _create_partial_index(name: str, table: str, columns: list[str], where: str, unique: bool = False) -> None:
    op.create_index(name, table, columns, unique=unique, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("acting_as", sa.Text()),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="audit_key"),
    )
    op.create_table(
        "claimed_groups",
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("groups", sa.JSON(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("user", name="claimed_groups_key"),
    )
    op.create_table(
        "clock_offsets",
        sa.Column("boot_id", sa.Text(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("boot_id", name="clock_offsets_key"),
    )
    op.create_table(
        "daily_use",
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("app", sa.Text(), nullable=False),
        sa.Column("cpu", sa.BigInteger(), nullable=False),
        sa.Column("gpu", sa.BigInteger(), nullable=False),
        sa.Column("memory", sa.Double(), nullable=False),
        sa.Column("jobs", sa.Integer(), nullable=False),
        sa.Column("cpu_time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("day", "user", "app", name="daily_use_key"),
    )
    op.create_table(
        "drains",
        sa.Column("node", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("deadline", sa.Double()),
        sa.Column("note", sa.Text()),
        sa.PrimaryKeyConstraint("node", name="drains_key"),
    )
    op.create_table(
        "environments",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("variables", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="environments_key"),
    )
    op.create_table(
        "levels",
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        *(sa.Column(f"offered_{name}", sa.Double(), nullable=False) for name in ("cpu", "memory", "gpu")),
        *(sa.Column(f"held_{name}", sa.Double(), nullable=False) for name in ("cpu", "memory", "gpu", "jobs")),
        *(sa.Column(f"waiting_{name}", sa.Double(), nullable=False) for name in ("cpu", "memory", "gpu", "jobs")),
        sa.PrimaryKeyConstraint("step", "start", name="levels_key"),
    )
    op.create_table(
        "namespaces",
        sa.Column("backend", sa.Text(), nullable=False),
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("backend", name="namespaces_key"),
    )
    op.create_table(
        "policies",
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("changes", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("version", name="policies_key"),
    )
    op.create_table(
        "policy_readers",
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("user", name="policy_readers_key"),
    )
    op.create_table(
        "project_runs",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("started", sa.Double(), nullable=False),
        sa.Column("jobs", sa.JSON(), nullable=False),
        sa.Column("services", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("owner", "name", "user", name="project_runs_key"),
    )
    op.create_table(
        "projects",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.JSON(), nullable=False),
        sa.Column("steps", sa.JSON(), nullable=False),
        sa.Column("shared_with", sa.JSON(), nullable=False),
        sa.Column("updated", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("owner", "name", name="projects_key"),
    )
    op.create_table(
        "raises",
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("node_type", sa.Text(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("known", sa.JSON(), nullable=False),
        sa.Column("cpu", sa.BigInteger(), nullable=False),
        sa.Column("memory", sa.BigInteger(), nullable=False),
        sa.Column("gpu", sa.Integer(), nullable=False),
        sa.Column("overdue", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("number", name="raises_key"),
    )
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("is_link", sa.Boolean(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("really", sa.Text()),
        sa.Column("vouched_by", sa.Text()),
        sa.Column("token", sa.Text()),
        sa.Column("identity", sa.Text()),
        sa.PrimaryKeyConstraint("digest", name="sessions_key"),
    )
    op.create_table(
        "signing_keys",
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("purpose", name="signing_keys_key"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("expires", sa.Double()),
        sa.Column("revoked", sa.Double()),
        sa.Column("made_by", sa.Text()),
        sa.Column("identity", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="tokens_key"),
        sa.UniqueConstraint("digest", name="one_token_per_digest"),
    )
    op.create_table(
        "usage",
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", name="usage_key"),
    )
    op.create_table(
        "submissions",
        sa.Column("number", SERIAL, autoincrement=False, nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("command", sa.JSON(), nullable=False),
        sa.Column("directory", sa.JSON(), nullable=False),
        sa.Column("environment", sa.Text(), nullable=False),
        sa.Column("is_array", sa.Boolean(), nullable=False),
        sa.Column("task_limit", sa.Integer()),
        sa.Column("after", sa.JSON(), nullable=False),
        sa.Column("unmet", sa.JSON(), nullable=False),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("fingerprint", sa.Text()),
        sa.Column("asked", sa.JSON()),
        sa.Column("webhook", sa.Text()),
        sa.Column("service", sa.BigInteger()),
        sa.Column("came_up", sa.Boolean()),
        sa.Column("recipe", sa.JSON()),
        sa.Column("listen", sa.Text()),
        sa.ForeignKeyConstraint(["environment"], ["environments.digest"], name="submissions_to_environments"),
        sa.PrimaryKeyConstraint("number", name="submissions_key"),
        sa.UniqueConstraint("user", "idempotency_key", name="one_submission_per_key"),
    )
    _create_partial_index("revisions_of_a_service", "submissions", ["service"], "service IS NOT NULL")
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("user", sa.Text()),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("receiver", sa.Text(), nullable=False),
        sa.Column("due", sa.Double(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("body", sa.Text()),
        sa.ForeignKeyConstraint(["number"], ["submissions.number"], name="deliveries_to_submissions"),
        sa.PrimaryKeyConstraint("id", name="deliveries_key"),
    )
    op.create_index("deliveries_in_turn", "deliveries", ["receiver", "due"])
    _create_partial_index("deliveries_without_a_body", "deliveries", ["number"], "body IS NULL")
    op.create_table(
        "jobs",
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("task", sa.Integer(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("cpu", sa.BigInteger(), nullable=False),
        sa.Column("memory", sa.BigInteger(), nullable=False),
        sa.Column("gpu", sa.Integer(), nullable=False),
        sa.Column("gpu_model", sa.Text()),
        sa.Column("place", sa.JSON()),
        sa.Column("slots", sa.Integer(), nullable=False),
        sa.Column("nodes", sa.Integer(), nullable=False),
        sa.Column("pool", sa.Text()),
        sa.Column("fallback", sa.Boolean()),
        sa.Column("cpu_limit", sa.BigInteger()),
        sa.Column("memory_limit", sa.BigInteger()),
        sa.Column("app", sa.Text()),
        sa.Column("app_version", sa.Text()),
        sa.Column("profile", sa.Text()),
        sa.Column("image", sa.Text()),
        sa.Column("pull_policy", sa.Text()),
        sa.Column("time_limit", sa.Double()),
        sa.Column("priority", sa.Text(), nullable=False),
        sa.Column("preempt", sa.Text(), nullable=False),
        sa.Column("retries", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.JSON()),
        sa.Column("attempt", sa.Integer()),
        sa.Column("holds", sa.JSON()),
        sa.Column("claim", sa.JSON()),
        sa.Column("submitted", sa.Double(), nullable=False),
        sa.Column("started", sa.Double()),
        sa.Column("finished", sa.Double()),
        sa.Column("exit_code", sa.Integer()),
        sa.Column("cpu_time", sa.Double()),
        sa.Column("peak_memory", sa.BigInteger()),
        sa.Column("waiting_since", sa.Double()),
        sa.Column("waited", sa.Double(), nullable=False),
        sa.Column("passed_over", sa.Boolean(), nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("not_before", sa.Double()),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("preemptions", sa.Integer(), nullable=False),
        sa.Column("doublings", sa.Integer(), nullable=False),
        sa.Column("replica", sa.JSON()),
        sa.Column("setback", sa.JSON()),
        sa.Column("verdict", sa.JSON()),
        sa.CheckConstraint(
            "(finished IS NOT NULL) = (state IN ('succeeded', 'failed', 'cancelled'))", name="jobs_end_is_dated"
        ),
        sa.CheckConstraint("cpu > 0 AND memory > 0 AND gpu >= 0", name="jobs_ask_for_something"),
        sa.CheckConstraint("finished IS NULL OR waiting_since IS NULL", name="jobs_finished_is_not_queued"),
        sa.ForeignKeyConstraint(["number"], ["submissions.number"], name="jobs_to_submissions"),
        sa.PrimaryKeyConstraint("number", "task", name="jobs_key"),
    )
    op.create_index("jobs_in_a_state", "jobs", ["state", "number", "task"])
    _create_partial_index(
        "jobs_not_yet_queued",
        "jobs",
        ["state", "waiting_since"],
        "state = 'pending' AND waiting_since IS NULL AND (nodes = 1 OR task = 0)",
    )
    op.create_index("jobs_of_a_user", "jobs", ["user", "number"])
    _create_partial_index("jobs_by_their_end", "jobs", ["finished", "number", "task"], "finished IS NOT NULL")
    _create_partial_index("jobs_of_an_app", "jobs", ["app", "number"], "app IS NOT NULL")
    _create_partial_index("unfinished_jobs", "jobs", ["number", "task"], "finished IS NULL")
    op.create_table(
        "services",
        sa.Column("id", SERIAL, autoincrement=False, nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("terms", sa.JSON(), nullable=False),
        sa.Column("health", sa.JSON()),
        sa.Column("listen", sa.Text()),
        sa.Column("tie_break", sa.Text(), nullable=False),
        sa.Column("autoscale", sa.JSON()),
        sa.Column("idle_timeout", sa.Double()),
        sa.Column("shared_with", sa.JSON(), nullable=False),
        sa.Column("started", sa.Double(), nullable=False),
        sa.Column("wanted", sa.Integer(), nullable=False),
        sa.Column("stopped", sa.JSON()),
        sa.Column("is_over", sa.Boolean(), nullable=False),
        sa.Column("next_task", sa.Integer(), nullable=False),
        sa.Column("deadline", sa.Double()),
        sa.Column("rollout_deadline", sa.Double()),
        sa.Column("floor", sa.Integer(), nullable=False),
        sa.Column("demand", sa.Double()),
        sa.Column("lull", sa.JSON()),
        sa.Column("manual_until", sa.Double()),
        sa.Column("last_wanted", sa.Integer(), nullable=False),
        sa.CheckConstraint("wanted >= 0", name="services_count_is_not_negative"),
        sa.ForeignKeyConstraint(["revision"], ["submissions.number"], name="services_to_submissions"),
        sa.PrimaryKeyConstraint("id", name="services_key"),
        sa.UniqueConstraint("name", "owner", name="one_service_per_name"),
    )
    op.create_table(
        "events",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("task", sa.Integer(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["number"], ["submissions.number"], name="events_to_submissions"),
        sa.PrimaryKeyConstraint("id", name="events_key"),
    )
    op.create_index("events_of_a_job", "events", ["number", "task"])
    op.create_table(
        "array_totals",
        sa.Column("number", SERIAL, autoincrement=False, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("started", sa.Double()),
        sa.Column("finished", sa.Double()),
        sa.Column("cpu_time", sa.Double()),
        sa.Column("peak_memory", sa.BigInteger()),
        sa.ForeignKeyConstraint(["number"], ["submissions.number"], name="array_totals_to_submissions"),
        sa.PrimaryKeyConstraint("number", name="array_totals_key"),
    )
    op.create_table(
        "attempts",
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("task", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("amount", sa.JSON(), nullable=False),
        sa.Column("wanted", sa.Text(), nullable=False),
        sa.Column("stop_cause", sa.Text()),
        sa.Column("node", sa.Text(), nullable=False),
        sa.Column("controller", sa.Text(), nullable=False),
        sa.Column("started", sa.Double(), nullable=False),
        sa.Column("turn_started", sa.Double(), nullable=False),
        sa.Column("ran_before", sa.Double(), nullable=False),
        sa.Column("protected", sa.Boolean(), nullable=False),
        sa.Column("has_cpu", sa.Boolean(), nullable=False),
        sa.Column("kill_at", sa.Double()),
        sa.Column("ended", sa.Double()),
        sa.Column("metered", sa.Double(), nullable=False),
        sa.Column("backend", sa.Text(), nullable=False),
        sa.Column("pool", sa.Text()),
        sa.Column("cost", sa.Integer(), nullable=False),
        sa.Column("adopted", sa.Boolean(), nullable=False),
        sa.CheckConstraint("ended IS NULL OR ended >= started", name="attempts_end_follows_start"),
        sa.ForeignKeyConstraint(["number", "task"], ["jobs.number", "jobs.task"], name="attempts_to_jobs"),
        sa.PrimaryKeyConstraint("number", "task", "attempt", name="attempts_key"),
    )
    _create_partial_index("one_live_attempt", "attempts", ["number", "task"], "ended IS NULL", unique=True)
    op.create_table(
        "servers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("home_id", sa.Text(), nullable=False),
        sa.Column("peer_host", sa.Text(), nullable=False),
        sa.Column("peer_port", sa.Integer(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("clusters", sa.JSON(), nullable=False),
        sa.Column("process", sa.Text(), nullable=False),
        sa.Column("alive_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="servers_key"),
    )
    op.create_table(
        "leadership",
        sa.Column("only", sa.Boolean(), nullable=False),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("leader", sa.Text(), nullable=False),
        sa.Column("process", sa.Text(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.CheckConstraint('"only"', name="leadership_has_one_row"),
        sa.PrimaryKeyConstraint("only", name="leadership_key"),
    )
    op.create_table(
        "retention_marks",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("mark", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("kind", name="retention_marks_key"),
    )
    op.create_table(
        "lost_numbers",
        sa.Column("first", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("last", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("first", name="lost_numbers_key"),
    )
    op.create_index("submissions_with_an_environment", "submissions", ["environment"])
