"""Values as they come in a JSON body, where numbers are numbers."""

import pytest
from pydantic import ValidationError

from dibs.core.jobs.ids import Dependency, JobId, Outcome
from dibs.core.text.units import MIB
from dibs.documents.jobs.spec import JobSpec
from dibs.documents.problems import problems_in


def spec(**keys):
    return JobSpec.model_validate({"command": ["true"], **keys})


READ = [
    ("cpu", 0.1, 100),
    ("cpu", "500m", 500),
    ("cpu", 2, 2000),
    ("memory", "1800M", 1800 * MIB),
    ("memory", 1800 * MIB, 1800 * MIB),
    ("gpu_model", " Any ", None),
    ("time_limit", "None", None),
    ("priority", " High", "high"),
    ("name", "Cafe\N{COMBINING ACUTE ACCENT} ", "Caf\N{LATIN SMALL LETTER E WITH ACUTE}"),
    ("after", 12, (Dependency(JobId(12)),)),
    ("after", ["12", "12_3: Ended", 12], (Dependency(JobId(12)), Dependency(JobId(12, 3), Outcome.ENDED))),
    ("immediate", "yes", True),
    ("array", "0-3%2", ([0, 1, 2, 3], 2)),
    ("array", "8, 1-5:2,1", ([1, 3, 5, 8], None)),
]


@pytest.mark.parametrize(("key", "written", "value"), READ)
def test_values_are_read(key, written, value):
    assert getattr(spec(**{key: written}), key) == value


REFUSED = [
    ("cpu", True, "not true"),
    ("cpu", float("inf"), "not a number of CPUs"),
    ("cpu", "1,5", "has a comma"),
    ("memory", {"size": 1}, "not a mapping"),
    ("time_limit", 60, "has no unit"),
    ("retries", 1.5, "not a whole number from 0 to 1000"),
    ("preempt", "pause", "never, freeze or requeue"),
    ("name", "two\nlines", "one line"),
    ("immediate", "maybe", "neither true nor false"),
    ("array", "9-0", "Write 0-9"),
    ("array", "0-9%0", "above 0"),
    ("array", "0..9", "like 0-99"),
    ("array", "1 2", "like 0-99"),
    ("array", "0-999999999", "at most 20000 tasks"),
    ("cpus", 2, "Did you mean 'cpu'?"),
    ("mem", "1G", "Did you mean 'memory'?"),
]


@pytest.mark.parametrize(("key", "written", "fix"), REFUSED)
def test_a_bad_value_is_named_with_its_fix(key, written, fix):
    with pytest.raises(ValidationError) as error:
        spec(**{key: written})

    (problem,) = problems_in(error.value.errors())
    assert problem.field == key
    assert fix in problem.message


def test_a_problem_never_quotes_the_environment():
    with pytest.raises(ValidationError) as error:
        JobSpec.model_validate({"environment": {"TOKEN": "hunter2", "BAD": 1}})

    problems = [str(problem) for problem in problems_in(error.value.errors())]
    assert problems == ["environment.BAD: This must be text."]
