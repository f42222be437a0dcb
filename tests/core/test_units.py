import pytest
from hypothesis import given
from hypothesis import strategies as st

from dibs.core.jobs.ids import JobId
from dibs.core.text import units
from dibs.core.text.units import GIB, MIB, TIB, parse_cpu, parse_duration, parse_gpu, parse_memory

READ = [
    *(
        (parse_cpu, text, value)
        for text, value in {"2": 2000, "0.1": 100, ".5": 500, "500m": 500, " 1.5 ": 1500}.items()
    ),
    *((parse_gpu, text, value) for text, value in {"0": 0, "0.25": 250, "2": 2000, "2.0": 2000}.items()),
    *((parse_memory, text, 2 * GIB) for text in ["2G", "2GB", "2Gi", "2GiB", "2g", "2 gib", "2048M", "2147483648"]),
    (parse_memory, "512m", 512 * MIB),
    (parse_memory, "1800M", 1800 * MIB),
    (parse_memory, "1000GiB", 1000 * GIB),
    (parse_memory, "1.5T", 3 * TIB // 2),
    (parse_memory, "4\N{NO-BREAK SPACE}Gi", 4 * GIB),
    *((parse_duration, text, 5400) for text in ["5400s", "90m", "1h30m", "1h 30m", "1.5h", "1:30:00", "90 Minutes"]),
    (parse_duration, "2d", 172_800),
    (parse_duration, "5000h", 18_000_000),
    (parse_duration, "5000:00:00", 18_000_000),
]


@pytest.mark.parametrize(("parse", "text", "value"), READ)
def test_what_people_write_is_read_exactly(parse, text, value):
    assert parse(text) == value


REFUSED = [
    (parse_cpu, "1,5", "Use a point for decimals"),
    (parse_cpu, "0", "more than 0"),
    (parse_cpu, "-1", "like 2, 1.5 or 500m"),
    (parse_cpu, "0.0001", "steps of 0.001"),
    (parse_cpu, "1e3", "not a number of CPUs"),
    (parse_cpu, "nan", "not a number of CPUs"),
    (parse_cpu, "2M", "not a number of CPUs"),
    (parse_gpu, "1.5", "Ask for 1 or 2"),
    (parse_memory, "1,000G", "nothing between thousands"),
    (parse_memory, "1 000G", "not a size"),
    (parse_memory, "512", "Did you mean 512Mi or 512Gi"),
    (parse_memory, "4096", r"Did you mean 4096Mi\?"),
    (parse_memory, "1K", "The least is 4Mi"),
    (parse_memory, "4 gigs", "like 512Mi"),
    (parse_memory, "9999T", "too large"),
    (parse_duration, "90", "Write 90s, 90m, 90h or 90d"),
    (parse_duration, "1h30", "like 90s"),
    (parse_duration, "1:30", "1:30:00"),
    (parse_duration, "1,5h", "has a comma"),
    (parse_duration, "1.5.5h", "not a duration"),
    (parse_duration, "500ms", "not a duration"),
    (parse_duration, "1m1m", "not a duration"),
    (parse_duration, "-1h", "not a duration"),
    (parse_duration, "0s", "longer than 0s"),
    (parse_duration, "99999d", "too long"),
    (parse_duration, "", "not a duration"),
    (JobId.parse, "12.3", "12_3 for a task"),
]


@pytest.mark.parametrize(("parse", "text", "fix"), REFUSED)
def test_anything_else_is_refused_with_the_fix(parse, text, fix):
    with pytest.raises(ValueError, match=fix):
        parse(text)


@given(
    st.text() | st.text("0123456789.,:-_e mhGiB"), st.sampled_from([parse_cpu, parse_gpu, parse_memory, parse_duration])
)
def test_any_text_gives_a_quantity_or_a_sentence(text, parse):
    try:
        outcome = parse(text) >= 0
    except ValueError as error:
        outcome = str(error).endswith((".", "?"))
    assert outcome


@given(st.integers(1, units.MOST_CPUS * 1000))
def test_cpus_in_json_read_back_the_same(millicores):
    assert parse_cpu(str(units.as_number(millicores))) == millicores


@given(st.integers(units.LEAST_MEMORY, units.MOST_BYTES))
def test_memory_that_is_shown_as_free_can_be_asked_for(size):
    assert 0.99 * size <= parse_memory(units.format_bytes(size)) <= size


@given(st.integers(1, units.LONGEST_DURATION))
def test_whole_seconds_read_back_the_same(seconds):
    assert parse_duration(units.format_duration(seconds)) == seconds


@given(st.integers(1, 10**12), st.integers(-1, 10**8))
def test_job_ids_read_back_the_same(number, task):
    assert JobId.parse(str(JobId(number, task))) == (number, task)
