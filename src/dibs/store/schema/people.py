"""Who may do what, what they have saved, and what they have used."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from dibs.store.schema.parts import Json, Serial, metadata

policies = Table(
    "policies",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("text", Text, nullable=False),
    Column("at", Double, nullable=False),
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
