"""Traces from text, and what they come to."""

import io
from textwrap import dedent

import pytest

from dibs.core.reasons import Refusal
from dibs.simulator.replays import Replay
from dibs.simulator.simulation import Simulation
from dibs.simulator.traces.reading import read_workload
from dibs.simulator.traces.source import Source


def source(text, name="trace.txt"):
    return Source.of(io.BytesIO(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode()), name)


def read(text, *, policy=None, nodes=None, columns=None):
    return read_workload(source(text), policy and source(policy, "p.yaml"), nodes and source(nodes, "nodes"), columns)


def refusal(text, **others):
    with pytest.raises(Refusal) as raised:
        read(text, **others)
    return raised.value.reason.message


def jobs(workload):
    return [(job.at, job.user, job.script.runs_for, job.asked) for job in workload.scenario.arrivals]


def skipped(workload):
    return {cause: (rows, workload.first_lines[cause]) for cause, rows in workload.skipped.items()}


def replay(workload, policy="default"):
    return Replay(policy, Simulation(workload.scenario).run())


def starts(workload):
    return [life.job.started for life in replay(workload).simulation.lives.values() if not life.job.follows]


def swf(*rows, processors=4):
    return f"; Version: 2.2\n; MaxProcs: {processors}\n" + "".join(f"{each}\n" for each in rows)


def swf_row(at=0, runs=100, size=1, limit=100, user=1, allocated=None, number=1):
    return f"{number} {at} 9 {runs} {allocated or size} 1.5 -1 {size} {limit} -1 0 {user} -1 -1 -1 -1 -1 -1"
