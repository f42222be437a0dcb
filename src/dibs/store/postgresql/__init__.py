"""A site in PostgreSQL. Only this package imports psycopg, which is an extra."""

from importlib.util import find_spec

from dibs.core.reasons import Refusal, missing_extra

if find_spec("psycopg") is None:
    raise Refusal("unavailable", missing_extra("PostgreSQL", "postgresql"))
