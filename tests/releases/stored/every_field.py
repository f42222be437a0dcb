"""The states that a small home does not reach, such as a hold, a lease or a gang's verdict, as rows."""

import json
import sqlite3
from contextlib import closing
from dataclasses import fields, is_dataclass

from dibs.store.store import Store
from dibs.store.tables import services
from tests.store.specimens import first_batch, full_job, full_service


def _plain(value):
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, tuple | list | frozenset):
        return list(map(_plain, sorted(value) if isinstance(value, frozenset) else value))
    return value


def write(release, database):
    job, service = full_job(), full_service()
    with closing(Store(database)) as store:
        batch = first_batch(store)
        batch.state.touch(job)
        batch.state.touch_service(service)
        batch.commit()
    with closing(sqlite3.connect(database)) as connection:
        (release / "every-field.sql").write_text("".join(f"{line}\n" for line in connection.iterdump()))
    (release / "every-field.json").write_text(json.dumps(_plain({"job": job, "service": service}), indent=1) + "\n")


def read(release, database):
    """What today's store makes of a release's rows."""
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript((release / "every-field.sql").read_text())
    with closing(Store(database)) as store:
        (submission,) = store.unfinished()
        (job,) = submission.jobs.values()
        return _plain({"job": job, "service": services.with_id(store, 1)})
