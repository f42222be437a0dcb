import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(example, site):
    return subprocess.check_output([sys.executable, EXAMPLES / example], env=site.environment, text=True)


@pytest.mark.slow
def test_the_tour_runs_to_its_end_on_a_server_of_its_own(fresh):
    shown = output_of("tour.py", fresh)
    assert "With --memory 1Gi it would start now." in shown
    assert "thawed" in shown
    assert not fresh.home.exists()


def test_the_sweep_finds_its_best_setting(site):
    assert output_of("sweep.py", site) == "Best setting and its loss: 5 0\n"


def test_the_executor_counts_primes(site, monkeypatch):
    monkeypatch.setitem(site.environment, "XDG_CACHE_HOME", str(site.work))
    shown = output_of("executor.py", site).splitlines()
    assert (shown[0], shown[-1]) == ("[4, 25, 168, 1229]", "3001134")


def test_a_scenario_is_simulated_without_a_server(fresh):
    scenario = fresh.work / "scenario.yaml"
    scenario.write_text("""
        nodes: [{name: a, cpu: 1, memory: 1Gi}]
        jobs:
          - {name: first, runs_for: 2h, preempt: freeze}
          - {name: second, runs_for: 10m}
    """)
    (fresh.work / "policy.yaml").write_text("scheduling: {quantum: 20m}")
    assert "Longest wait:          1h\n" in fresh.dibs("simulate", scenario).stdout
    assert fresh.json("simulate", scenario, "--policy", "policy.yaml")["summary"]["max_wait"] == 1200
    assert not fresh.home.exists()
