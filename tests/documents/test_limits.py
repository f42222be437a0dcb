"""Past a limit comes a short refusal that states it, before memory or time has been spent."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dibs.core.text.hostlists import parse_hostlist
from dibs.documents.yaml.layout import DEEPEST_NESTING
from dibs.documents.yaml.reading import YamlFile
from dibs.simulator.traces import skips
from tests.documents import samples
from tests.documents.too_large import CASES
from tests.simulator.traces.files import read, refusal


@pytest.mark.slow
def test_each_limit_is_stated_under_a_cap_on_memory_and_time(tmp_path):
    child = subprocess.run(
        [sys.executable, "-m", "tests.documents.too_large", tmp_path / "file"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"DIBS_HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
        check=False,
    )
    said = dict(map(json.loads, child.stdout.splitlines()))

    assert child.returncode == 0, (list(CASES)[len(said)], child.stderr)
    assert {name: text for name, text in said.items() if CASES[name][2] not in text or len(text) > 5000} == {}


@pytest.mark.parametrize(
    ("trace", "nodes"), [(samples.SACCT, None), (samples.SWF, None), (samples.PODS, samples.NODES)]
)
def test_a_trace_is_refused_at_its_first_job_too_many(monkeypatch, trace, nodes):
    monkeypatch.setattr(skips, "MOST_JOBS", 2)
    assert len(read(trace, nodes=nodes).scenario.arrivals) == 2

    assert "at most 2 jobs" in refusal(f"{trace}9{trace.splitlines()[-1]}\n", nodes=nodes)


def test_what_is_just_within_a_limit_is_read():
    assert YamlFile("[" * DEEPEST_NESTING + "a" + "]" * DEEPEST_NESTING, "f").data
    assert len(parse_hostlist("r[1-100]n[1-1000]")) == 100_000
