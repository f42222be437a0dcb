import subprocess
import sys
from contextlib import closing

from sqlalchemy import text

from dibs.store.store import Store


def test_commits_are_fully_synced(tmp_path):
    with closing(Store(tmp_path / "dibs.db")) as store:
        assert store.read(text("PRAGMA synchronous")) == [{"synchronous": 2}]


def test_only_postgresql_needs_its_driver(tmp_path):
    program = """
import pathlib, sys
sys.modules["psycopg"] = None
from dibs.store.store import Store
print(Store(pathlib.Path("dibs.db")).last_number())
Store("postgresql://127.0.0.1/unused")
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "0\n"
    assert done.stderr.endswith("pip install '.[postgresql]'\n")
