"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("acting_as", sa.Text()),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="audit_key"),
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
        "environments",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("variables", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="environments_key"),
    )
    op.create_table(
        "policies",
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("applied", sa.Double(), nullable=False),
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
        "tokens",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("expires", sa.Double()),
        sa.Column("revoked", sa.Double()),
        sa.Column("made_by", sa.Text()),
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
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False, nullable=False),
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
        sa.ForeignKeyConstraint(["environment"], ["environments.digest"], name="submissions_to_environments"),
        sa.PrimaryKeyConstraint("number", name="submissions_key"),
        sa.UniqueConstraint("user", "idempotency_key", name="one_submission_per_key"),
    )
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
        sa.CheckConstraint(
            "(finished IS NOT NULL) = (state IN ('succeeded', 'failed', 'cancelled'))", name="jobs_end_is_dated"
        ),
        sa.CheckConstraint("cpu > 0 AND memory > 0 AND gpu >= 0", name="jobs_ask_for_something"),
        sa.CheckConstraint("finished IS NULL OR waiting_since IS NULL", name="jobs_finished_is_not_queued"),
        sa.ForeignKeyConstraint(["number"], ["submissions.number"], name="jobs_to_submissions"),
        sa.PrimaryKeyConstraint("number", "task", name="jobs_key"),
    )
    op.create_index(
        "unfinished_jobs",
        "jobs",
        ["number", "task"],
        unique=False,
        sqlite_where=sa.text("finished IS NULL"),
        postgresql_where=sa.text("finished IS NULL"),
    )
    op.create_table(
        "steps",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("task", sa.Integer(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["number"], ["submissions.number"], name="steps_to_submissions"),
        sa.PrimaryKeyConstraint("id", name="steps_key"),
    )
    op.create_index("steps_of_a_job", "steps", ["number", "task"])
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
        sa.CheckConstraint("ended IS NULL OR ended >= started", name="attempts_end_follows_start"),
        sa.ForeignKeyConstraint(["number", "task"], ["jobs.number", "jobs.task"], name="attempts_to_jobs"),
        sa.PrimaryKeyConstraint("number", "task", "attempt", name="attempts_key"),
    )
    op.create_index(
        "one_live_attempt",
        "attempts",
        ["number", "task"],
        unique=True,
        sqlite_where=sa.text("ended IS NULL"),
        postgresql_where=sa.text("ended IS NULL"),
    )
