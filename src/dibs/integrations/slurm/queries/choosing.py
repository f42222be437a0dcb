"""Which jobs a command is about. squeue, sacct and scancel say so in the same ways."""

import os
import pwd
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from dibs.core.text.hostlists import parse_hostlist
from dibs.integrations.slurm import ids
from dibs.integrations.slurm.ids import Selection
from dibs.integrations.slurm.options import Parsed, invalid, read
from dibs.integrations.slurm.queries.calls import Queries
from dibs.integrations.slurm.queries.rows import Row, rows_of

_MOST_TASKS_BY_NAME = 1000  # For more, the whole array is asked for.


class Choice(NamedTuple):
    """What is empty leaves nothing out."""

    jobs: Sequence[Selection] = ()
    users: Sequence[str] = ()
    names: Sequence[str] = ()
    partitions: Sequence[str] = ()
    nodes: Sequence[str] = ()

    def rows(self, queries: Queries, since: float | None = None, until: float | None = None) -> list[Row]:
        """The unfinished jobs; with `since`, also those that have ended since then and were submitted by `until`."""
        named = list(dict.fromkeys(chain.from_iterable(map(_dibs_ids, self.jobs))))
        # The finished come second, so that a job that finishes in between is not missed.
        finished = () if since is None else queries.finished(named, self.users, since, until)
        rows = filter(self._matches, rows_of(chain(queries.unfinished(named, self.users), finished)))
        return list(self._narrowed(rows) if self.jobs else rows)

    def as_sbatch_reads_it(self, queries: Queries) -> "Choice":
        """Where the only pool is `default`, sbatch runs a job there whatever partition it names."""
        return self._replace(partitions=()) if self.partitions and queries.limits()["pools"] == ["default"] else self

    def whole_jobs(self, rows: Iterable[Row]) -> set[int]:
        """The numbers of those of which no single tasks were picked out."""
        if self.names or self.partitions or self.nodes:
            return set()
        return {job.number for job in self.jobs if job.tasks is None} if self.jobs else {row.number for row in rows}

    def _matches(self, row: Row) -> bool:
        pairs = (self.names, [row.job["name"]]), (self.partitions, row.partitions), (self.nodes, row.nodes)
        return all(not wanted or any(each in wanted for each in has) for wanted, has in pairs)

    def _narrowed(self, rows: Iterator[Row]) -> Iterator[Row]:
        by_number: dict[int, list[Selection]] = {}
        for each in self.jobs:
            by_number.setdefault(each.number, []).append(each)
        for row in rows:
            selections = by_number[row.number]
            if any(each.tasks is None for each in selections):
                yield row
            elif tasks := [task for task in row.tasks or () if any(each.has(task) for each in selections)]:
                yield row.only(tasks, folded=len(tasks) > 1)


def _dibs_ids(selection: Selection) -> list[str]:
    number, tasks, _ = selection
    if tasks is None or sum(map(len, tasks)) > _MOST_TASKS_BY_NAME:
        return [str(number)]
    return [f"{number}_{task}" for task in chain(*tasks)]


def read_jobs(texts: Sequence[str]) -> list[Selection]:
    """An empty one, as from a variable that was not set, is refused rather than taken for every job."""
    return [job for text in texts for job in read(ids.parse_list, text) or [read(ids.parse, text)]]


def read_choice(parsed: Parsed, queries: Queries, jobs: Sequence[str]) -> Choice:
    """From --user, --me, --name, --partition and --nodelist."""
    users = [queries.me["user"]] if parsed.has("me") else list(map(_user_named, listed(parsed, "user")))
    names = [unicodedata.normalize("NFC", name) for name in (*listed(parsed, "name"), parsed.last("name")) if name]
    nodes = read(parse_hostlist, text, "--nodelist") if (text := ",".join(listed(parsed, "nodelist"))) else ()
    return Choice(read_jobs(jobs), users, names, listed(parsed, "partition"), nodes)


def listed(parsed: Parsed, name: str) -> list[str]:
    """Empty only if the option was not given."""
    if (items := parsed.items(name)) == []:
        raise invalid(f"--{name} is empty.")
    return items or []


def _user_named(text: str) -> str:
    with suppress(KeyError, ValueError, OverflowError):
        return pwd.getpwuid(int(text)).pw_name
    return os.fsencode(text).decode(errors="replace")


def targets(rows: Sequence[Row], whole: Collection[int]) -> list[str]:
    """Their ids in Dibs, with one id for each of the `whole` arrays.

    Last first, so that no job is let in, or ended for its dependency, only because an earlier one has been dealt with.
    """
    named = ([str(row.number)] if row.number in whole else row.dibs_ids for row in rows)
    return list(dict.fromkeys(chain.from_iterable(named)))[::-1]
