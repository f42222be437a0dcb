"""Nodes, clusters and servers."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    Integer,
    Table,
    Text,
)

from dibs.store.schema.parts import Json, metadata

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

# What to add to the time since boot to get the server's time.
clock_offsets = Table(
    "clock_offsets",
    metadata,
    Column("boot_id", Text, primary_key=True),
    Column("seconds", Double, nullable=False),
)

# These two are how the servers of one site know of each other. Their times are by the database's clock.
servers = Table(
    "servers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("home_id", Text, nullable=False),
    Column("peer_host", Text, nullable=False),
    Column("peer_port", Integer, nullable=False),
    Column("url", Text, nullable=False),
    Column("clusters", Json, nullable=False),
    Column("process", Text, nullable=False),  # Random at each start.
    Column("alive_until", Double, nullable=False),
)

leadership = Table(
    "leadership",
    metadata,
    Column("only", Boolean, primary_key=True),
    Column("epoch", Integer, nullable=False),
    Column("leader", Text, nullable=False),
    Column("process", Text, nullable=False),
    Column("expires", Double, nullable=False),
    CheckConstraint('"only"', name="has_one_row"),
)
