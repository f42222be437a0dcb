import json
from contextlib import closing

import pytest

from dibs.core.events import TimelineEvent
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import JobState
from dibs.core.reasons import Reason
from dibs.server.writer import event_log


@pytest.mark.parametrize("by_copying", [False, True])
def test_a_full_file_is_set_aside_and_no_line_is_cut(tmp_path, monkeypatch, by_copying):
    monkeypatch.setattr(event_log, "FILE_SIZE", 1000)
    with closing(event_log.EventLog(tmp_path / "events.jsonl", by_copying=by_copying)) as log:
        for number in range(1, 41):
            log.write([TimelineEvent(JobId(number), 0, "submitted", JobState.PENDING, Reason("submitted", "In."))])
    older, newer = ((tmp_path / name).read_text().splitlines() for name in ("events.jsonl.1", "events.jsonl"))
    numbers = [int(json.loads(line)["job"]) for line in older + newer]
    assert numbers == list(range(numbers[0], 41))
    assert 1 < numbers[0] < 35
