"""The tables by which the servers of one site know of each other. Their times are by the database's clock."""

from sqlalchemy import Boolean, CheckConstraint, Column, Double, Integer, Table, Text

from dibs.store.schema import Json
from dibs.store.schema import metadata as metadata  # Whoever takes it from here gets every table.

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
    Column("seen", Double, nullable=False),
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
