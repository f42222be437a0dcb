"""A real PostgreSQL for the session."""

import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg
import pytest

SCRIPT = Path(__file__).parents[1] / "scripts" / "postgresql-up"


class PostgreSQL:
    def __init__(self, folder):
        self.folder, self.password, self._numbers = folder, secrets.token_hex(8), count(1)

    def start(self):
        self.superuser_url = subprocess.check_output([SCRIPT, "up", self.folder], text=True).strip()

    def stop(self):
        """As a crash would."""
        subprocess.run([SCRIPT, "down", self.folder], check=True)

    def administer(self, statement):
        with psycopg.connect(self.superuser_url, autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, options=""):
        """The URL of an empty database, for an owner with no other privilege."""
        name = f"site{next(self._numbers)}"
        self.administer(f"CREATE DATABASE {name} OWNER dibs {options}")
        address = self.superuser_url.partition("@")[2].partition("/")[0]
        return f"postgresql://dibs:{self.password}@{address}/{name}"


@contextmanager
def running_postgresql():
    engine = PostgreSQL(Path(tempfile.mkdtemp(prefix="dibs-postgresql-")))  # Only root may enter pytest's folders.
    try:
        engine.start()
        engine.administer(f"CREATE ROLE dibs LOGIN PASSWORD '{engine.password}'")
        yield engine
    finally:
        engine.stop()
        shutil.rmtree(engine.folder)


@pytest.fixture(scope="session")
def postgresql():
    with running_postgresql() as engine:
        yield engine
