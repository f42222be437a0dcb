import pytest

from dibs.core.accounting.ledger import Ledger
from dibs.core.scheduling.caps import Caps
from dibs.core.services import choosing
from tests.core.random_clusters import ClusterServiceStorm, ClusterStorm
from tests.core.random_events import play
from tests.core.random_services import ServiceStorm
from tests.core.random_steering import SteeringStorm


@pytest.mark.parametrize("seed", [*range(6), 148, 362, 706])
def test_random_events_break_no_invariant(seed):
    play(seed)


def test_a_failure_says_how_to_replay_it(monkeypatch):
    monkeypatch.setattr(Ledger, "release", lambda ledger, job: None)

    with pytest.raises(AssertionError) as failure:
        play(1)

    assert failure.value.__notes__ == ["Seed 1 failed. Replay it with: .venv/bin/python -m tests.core.random_events 1"]


@pytest.mark.parametrize("seed", [*range(6), 46, 143, 186, 216])
def test_random_events_with_services_break_no_invariant(seed):
    play(seed, ServiceStorm)


@pytest.mark.parametrize("seed", [*range(5), 76, 101, 213, 627, 1148, 10141, 10238])
def test_random_events_on_a_cluster_break_no_invariant(seed):
    play(seed, ClusterStorm)


@pytest.mark.parametrize("seed", range(5))
def test_random_steering_breaks_no_invariant(seed):
    play(seed, SteeringStorm)


@pytest.mark.parametrize("seed", [0, 1, 2, 11])
def test_random_events_with_services_on_a_cluster_break_no_invariant(seed):
    play(seed, ClusterServiceStorm)


def test_a_core_that_overloads_a_controller_is_caught(monkeypatch):
    monkeypatch.setattr(Caps, "_left", lambda caps, cap, leaving: 99)

    with pytest.raises(AssertionError, match=r"overloaded|over a cap"):
        [play(seed, ClusterStorm) for seed in range(24)]


def test_a_core_that_overlooks_protection_is_caught(monkeypatch):
    monkeypatch.setattr(choosing, "standing_of", lambda job, asking: choosing.Standing.IDLE)

    with pytest.raises(AssertionError, match="was interrupted"):
        [play(seed, ServiceStorm) for seed in range(10)]
