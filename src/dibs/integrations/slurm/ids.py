"""Job ids as Slurm's users write them.

Slurm gives each task of an array a number of its own, and scripts do sums with it. Here that number is made from the
task's id: 12_3 is 1000000120000003. It has more digits than any job's number may have, and is exact as a float.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dibs.core.text.spans import range_in, spans

HIGHEST_TASK = 9_999_999  # The last index that has a number. Slurm's own stop at 4,000,000.
_FIRST_NUMBER = 10**15
_ID = re.compile(r"([0-9]{1,18})(?:_(?:([0-9]{1,9})|\*|\[([0-9,:-]+)(?:%[0-9]+)?\]))?(?:\.([a-z]+|[0-9]+))?")


class Selection(NamedTuple):
    """A job or a whole array, or some tasks of an array; perhaps only one step of them, such as `batch` or `0`."""

    number: int
    tasks: tuple[range, ...] | None = None
    step: str | None = None

    def has(self, task: int | None) -> bool:
        return self.tasks is None or (task is not None and any(task in each for each in self.tasks))


def numeric(job_id: str) -> int:
    """What SLURM_JOB_ID is for Dibs's `12` or `12_3`."""
    number, _, task = job_id.partition("_")
    if not task or int(task) > HIGHEST_TASK:
        return int(number)
    return _FIRST_NUMBER + int(number) * (HIGHEST_TASK + 1) + int(task)


def parse(text: str) -> Selection:
    """12, 12_3, a task's number, 12_*, 12_[1-3,7] or 12_[3-99%4]; each perhaps with a step, as in 12.batch."""
    match = _ID.fullmatch(text.strip().lower())
    if match is None or not int(match[1]):
        raise _invalid(text)
    number, tasks, step = int(match[1]), match[2] or match[3], match[4]
    if number >= _FIRST_NUMBER:
        number, task = divmod(number - _FIRST_NUMBER, HIGHEST_TASK + 1)
        if tasks or not number:
            raise _invalid(text)
        tasks = str(task)
    if tasks is None:
        return Selection(number, None, step)
    ranges = tuple(range_in(part) or range(0) for part in tasks.split(","))
    if not all(ranges):
        raise _invalid(text)
    return Selection(number, ranges, step)


def parse_list(text: str) -> list[Selection]:
    """With commas or spaces between them."""
    return [parse(each) for each in re.findall(r"(?:\[[^][]*\]|[^,\s])+", text)]


def dibs_id(text: str) -> str:
    """Of one job, array or task: `12` or `12_3`."""
    number, tasks, _ = parse(text)
    if tasks is None:
        return str(number)
    if sum(map(len, tasks)) > 1:
        raise ValueError(f"{text!r} is several tasks. Name one of them, or the whole array.")
    return f"{number}_{tasks[0].start}"


def format_tasks(tasks: Sequence[int]) -> str:
    """Rising indexes, as between the brackets of 12_[1,3-5]. Many at even steps are written as 0-40:4."""
    first, last = tasks[0], tasks[-1]
    step = tasks[1] - first if len(tasks) > 5 and last - first > 10 else 1
    if step > 1 and list(tasks) == list(range(first, last + 1, step)):
        return f"{first}-{last}:{step}"
    return ",".join(str(low) if low == high else f"{low}-{high}" for low, high in spans(tasks))


def _invalid(text: str) -> ValueError:
    return ValueError(f"Invalid job id {text!r}. An id looks like 12, 12_3 or 12_[1-3].")
