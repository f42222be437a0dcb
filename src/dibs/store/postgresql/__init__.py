"""A site in PostgreSQL. Only this package imports psycopg, which is an extra."""

from importlib.util import find_spec

from dibs.core.reasons import Refusal

if find_spec("psycopg") is None:
    raise Refusal("unavailable", "PostgreSQL needs a driver that is not installed. Run: pip install 'dibs[postgresql]'")
