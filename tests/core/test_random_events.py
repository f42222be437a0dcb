import pytest

from dibs.core.ledger import Ledger
from tests.core.random_events import play


@pytest.mark.parametrize("seed", [*range(24), 148, 362, 706])
def test_random_events_break_no_invariant(seed):
    play(seed)


def test_a_failure_says_how_to_replay_it(monkeypatch):
    monkeypatch.setattr(Ledger, "release", lambda ledger, job: None)

    with pytest.raises(AssertionError) as failure:
        play(1)

    assert failure.value.__notes__ == ["Seed 1 failed. Replay it with: .venv/bin/python -m tests.core.random_events 1"]
