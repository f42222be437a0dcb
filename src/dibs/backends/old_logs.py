"""Finding the logs that nobody has written to for a long time. Each back end keeps a folder for each job."""

import os
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from itertools import chain
from pathlib import Path

from dibs.core.jobs.ids import JobId


def find(folder: Path, older_than: float, sparing: Collection[str]) -> list[JobId]:
    """`sparing` has ids, and that of an array stands for all its tasks."""
    found, spared, cutoff = [], set(sparing), time.time() - older_than
    for directory in folder.iterdir():
        with suppress(ValueError, FileNotFoundError):  # Not a job's, or being removed already.
            job = JobId.parse(directory.name)
            parts = chain([directory], directory.rglob("*"))
            if spared.isdisjoint([str(job.number), str(job)]) and all(part.lstat().st_mtime < cutoff for part in parts):
                found.append(job)
    return found


def remove(folder: Path, older_than: float, sparing: Collection[str]) -> None:
    for job in find(folder, older_than, sparing):
        shutil.rmtree(folder / str(job), ignore_errors=True)


def highest_number_in(folder: Path) -> int:
    numbers = (name.partition("_")[0] for name in os.listdir(folder))  # noqa: PTH208 (There may be a million.)
    return max((int(number) for number in numbers if number.isdecimal()), default=0)
