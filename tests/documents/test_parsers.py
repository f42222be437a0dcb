"""Every parser that we wrote: any text gets a value or our own error, and what we write is read back the same."""

import io
import re
import shlex
from contextlib import suppress
from datetime import UTC, datetime
from fractions import Fraction
from functools import partial

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from dibs import DibsError
from dibs.backends.kubernetes.objects import parse_quantity
from dibs.core.jobs.ids import Dependency, JobId, Outcome
from dibs.core.policy.apps import version_order
from dibs.core.reasons import Refusal
from dibs.core.text import units
from dibs.core.text.hostlists import hostlist, parse_hostlist
from dibs.documents import fields
from dibs.documents.policy import fields as policy_fields
from dibs.documents.policy.patterns import matcher_of, parse_pattern
from dibs.documents.policy.spec import read_policy
from dibs.documents.policy.webhooks import parse_url
from dibs.documents.projects.spec import read_project
from dibs.documents.projects.text import project_document
from dibs.documents.services.spec import read_service
from dibs.documents.yaml.edits import Keyword, edited
from dibs.documents.yaml.reading import YamlFile
from dibs.integrations.slurm import ids
from dibs.integrations.slurm import units as slurm_units
from dibs.integrations.slurm.batch import patterns, sizing, variables
from dibs.integrations.slurm.batch.flags import DIRECTIVES, Given, merged
from dibs.integrations.slurm.batch.prologue import parse_open_mode
from dibs.integrations.slurm.batch.script import header_of, script_from
from dibs.integrations.slurm.options import Parsed
from dibs.integrations.slurm.queries.queue_fields import FIELDS
from dibs.profiles import generating
from dibs.profiles.importing import import_profiles
from dibs.profiles.writing import as_yaml
from dibs.server.proxy.addresses import parse_base_url
from dibs.simulator.traces.reading import read_workload
from dibs.simulator.traces.sacct import values
from dibs.simulator.traces.source import Source
from tests.documents import samples
from tests.simulator.traces.files import jobs, read, swf, swf_row

# For a long run: pytest tests/documents/test_parsers.py --hypothesis-profile=long
repeatable = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=settings.default.max_examples // 5,
    phases=[Phase.generate, Phase.shrink],
    suppress_health_check=[HealthCheck.too_slow],
)

_AWKWARD = [
    *" \t\n:-,.;|%_+/=@[]{}()&*!?#<>\"'\\\0\r\ufeff\u00a0\u2013\u201c\u0663\u00b2\u0130\ud800",
    *("0", "1", "99", "9" * 10, "9" * 30, "9" * 5000, "1e999", "nan", "inf", "-1", "null", "[]", "{}", "&a ", "*a"),
    *("<<: ", "- ", ": ", "!!set ", "? ", "---\n", "\\U99999999", "\\ud800", "G", "h", "a"),
]


def slips_in(sample):
    """The sample with some stretches typed over, or any text at all."""

    def typed_over(edits):
        text = sample
        for position, deleted, typed in edits:
            text = text[:position] + typed + text[position + deleted :]
        return text

    edit = st.tuples(st.integers(0, len(sample)), st.integers(0, 4), st.sampled_from(["", *_AWKWARD]))
    edited_sample = st.lists(edit, min_size=1, max_size=3).map(typed_over)
    return st.one_of(edited_sample, st.text()) if len(sample) < 80 else edited_sample


def as_bytes(text):
    return text.encode(errors="surrogatepass")


def workload_in(text, nodes=None):
    return read_workload(Source.of(io.BytesIO(as_bytes(text)), "f"), nodes=nodes and Source("n.yaml", as_bytes(nodes)))


def size_of_script(text):
    given = merged(header_of(script_from(as_bytes(text), "f")).options)
    return sizing.memory_of(given, sizing.shape_of(given))


def squeue_layout(option, text):
    return FIELDS.layout(Parsed([(option, text)], []), "NO_SUCH_VARIABLE", "%i")


# Each raises ValueError with a sentence.
VALUES = {
    "CPUs": (units.parse_cpu, "1.5"),
    "GPUs": (units.parse_gpu, "0.5"),
    "memory": (units.parse_memory, "1.5 GiB"),
    "duration": (units.parse_duration, "1d 2h30m"),
    "clock": (units.parse_duration, "1:30:00"),
    "signal": (units.parse_signal, "SIGUSR1"),
    "array": (fields.parse_array, "0-9:2,12%3"),
    "name": (fields.parse_name, "a b"),
    "truth": (fields.parse_truth, "yes"),
    "dependency": (Dependency.parse, "12_3:ended"),
    "share": (policy_fields.parse_share_count, "1/8"),
    "margin": (policy_fields.parse_margin, "2.5%"),
    "members": (policy_fields.member_entries, "ada, unix: lab"),
    "command line": (policy_fields.split_command, "sh -c 'a | b' \"c d\""),
    "image pattern": (parse_pattern, r"(?i)lab/[\w.-]{1,128}(:.+)?"),
    "webhook": (parse_url, "https://a.example:8443/b%20c?d=1"),
    "services' address": (parse_base_url, "https://apps.example:8443/"),
    "Kubernetes quantity": (parse_quantity, "1.5e3"),
    "hosts": (parse_hostlist, "r[1-2]n[08-09,11],gpu-a"),
    "Slurm time": (slurm_units.parse_time_limit, "1-12:30:00"),
    "Slurm date": (partial(slurm_units.parse_moment, now=1e9), "2030-01-31T4:00pm"),
    "Slurm delay": (partial(slurm_units.parse_moment, now=1e9), "now+2hours"),
    "Slurm size": (slurm_units.parse_size, "1500MB"),
    "Slurm ids": (ids.parse_list, "12_[1-9:2,12%3].batch,13"),
    "Slurm nodes": (sizing.parse_nodes, "2-4"),
    "Slurm open mode": (parse_open_mode, "append"),
}
# These make something of any text.
TOTAL = {
    "version": (version_order, "v1.10.0-rc1"),
    "file name pattern": (patterns.for_the_shell, "logs/%x-%3a.out"),
    "sacct time": (values.moment, "2026-03-01T10:00:00+01:00"),
    "sacct duration": (values.duration, "1-12:30:00.5"),
    "sacct count": (values.count, "1.50K"),
    "sacct memory": (partial(values.memory, cpus=2, nodes=1), "1.5Gc"),
    "sacct TRES": (lambda text: values.gpus_in_tres(values.tres(text)), "cpu=1,gres/gpu:a100=2"),
    "sacct GRES": (values.gpus_in_gres, "gpu:v100:2"),
}
# Each raises a refusal.
FILES = {
    "policy": (lambda text: read_policy(text, "f"), samples.POLICY),
    "project": (lambda text: read_project("ada", text, "f"), samples.PROJECT),
    "service": (lambda text: read_service(text, "f"), samples.SERVICE),
    "profileList": (lambda text: import_profiles(text, "f"), samples.PROFILE_LIST),
    "kubectl": (lambda text: generating.generate(generating.source_from_flags({"nodes": text})), samples.KUBECTL),
    "YAML": (lambda text: YamlFile(text, "f"), "a: &a {b: [1, 'c']}\nd: {<<: *a}\ne: |\n  f\n"),
    "YAML edit": (
        lambda text: YamlFile(text, "f") and edited(text, {Keyword("rules"): {-1: {"a": "1"}}}),
        samples.POLICY,
    ),
    "scenario": (workload_in, samples.SCENARIO),
    "sacct": (workload_in, samples.SACCT),
    "SWF": (workload_in, samples.SWF),
    "pods": (partial(workload_in, nodes=samples.NODES), samples.PODS),
    "script": (size_of_script, samples.SCRIPT.replace("--hold", "-N 2 -n 4 --gres=gpu:a100:2")),
    "sbatch options": (lambda text: DIRECTIVES.parse(text.split()), "-c4 --mem 4G --part=a -- job.sh"),
    "--export": (lambda text: variables.exported(Given(export=text), {}), "ALL,A='1,2',B"),
    "squeue -o": (partial(squeue_layout, "format"), "%.18i %9P%%"),
    "squeue -O": (partial(squeue_layout, "Format"), "JobID:.18|,Partition"),
}


@pytest.mark.parametrize("name", VALUES | TOTAL | FILES)
@repeatable
@given(st.data())
def test_any_text_gets_a_value_or_our_own_error(name, data):
    parse, sample = (VALUES | TOTAL | FILES)[name]
    text = data.draw(slips_in(sample))
    if name in TOTAL:
        parse(text[:200] if name == "version" else text)  # A version is a name, which is no longer.
        return
    try:
        parse(text)
    except (ValueError, Refusal, DibsError) as error:
        # Python's own errors are not sentences.
        if (name in VALUES) != isinstance(error, ValueError) or not (name in FILES or re.search("[.?]'?$", str(error))):
            raise


@pytest.mark.parametrize(("parse", "sample"), (VALUES | TOTAL | FILES).values(), ids=VALUES | TOTAL | FILES)
def test_the_samples_themselves_are_read(parse, sample):
    assert parse(sample)


_TASKS = st.lists(st.integers(0, 60), min_size=1, unique=True).map(sorted) | st.builds(
    lambda first, count, step: list(range(first, first + count * step, step)), *[st.integers(1, 30)] * 3
)
_HOSTS = st.tuples(st.sampled_from(["n", "gpu-", "r1n", "a.", "é"]), st.text("0129", max_size=3)).map("".join)
_TEXT = st.text() | st.lists(st.sampled_from([each for each in _AWKWARD[:-14] if each != "\ud800"])).map("".join)
_DATA = st.recursive(
    _TEXT, lambda inner: st.lists(inner, max_size=3) | st.fixed_dictionaries({"k": inner}), max_leaves=4
)


def _options_of(value):
    quoted = "".join("\\" + each if each in "'\"" else f"'{each}'" for each in value)
    return header_of(script_from(f"#!/bin/sh\n#SBATCH --comment={quoted}\n".encode(), "f")).options[0][1]


# What is drawn, and the way there and back.
ROUND_TRIPS = {
    "exact memory": (st.integers(1, units.MOST_BYTES), lambda size: units.parse_bytes(str(units.exact_bytes(size)))),
    "array": (_TASKS, lambda tasks: fields.parse_array(ids.format_tasks(tasks)).spelt_out().tasks),
    "Slurm array": (
        _TASKS,
        lambda tasks: [n for each in ids.parse(f"7_[{ids.format_tasks(tasks)}]").tasks for n in each],
    ),
    "Slurm's number for a task": (
        st.tuples(st.integers(1, 10**8), st.integers(0, ids.HIGHEST_TASK)).map("{0[0]}_{0[1]}".format),
        lambda job: ids.dibs_id(str(ids.numeric(job))),
    ),
    "dependency": (
        st.builds(Dependency, st.builds(JobId, st.integers(1, 10**12), st.integers(-1, 99)), st.sampled_from(Outcome)),
        lambda each: Dependency.parse(str(each)),
    ),
    "hosts": (st.lists(_HOSTS, min_size=1, unique=True).map(tuple), lambda names: parse_hostlist(hostlist(names))),
    "Slurm time": (
        st.integers(0, units.LONGEST_DURATION),
        lambda n: slurm_units.parse_time(slurm_units.format_time(n)),
    ),
    "sacct duration": (
        st.integers(0, units.LONGEST_DURATION),
        lambda n: values.duration(slurm_units.format_full_time(n)),
    ),
    "sacct time": (
        st.integers(0, 2**32),
        lambda moment: values.moment(f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%S}"),
    ),
    "sacct memory": (
        st.integers(1, 2**21).flatmap(lambda n: st.sampled_from([n * units.MIB, n * 512 * units.MIB])),
        lambda size: values.memory(slurm_units.format_size(size), 1, 1),
    ),
    "Slurm size": (st.integers(0, 10**9).map(units.MIB.__mul__), lambda n: slurm_units.parse_size(f"{n // 1024}k")),
    "share": (st.integers(1, 100_000), lambda count: policy_fields.parse_share_count(f"1/{count}")),
    "command line": (
        st.lists(_TEXT.map(lambda t: t[:50])),
        lambda words: policy_fields.split_command(shlex.join(words)),
    ),
    "#SBATCH value": (st.text(st.characters(codec="utf-8", exclude_characters="\0\r\n")), _options_of),
    "YAML": (_DATA, lambda data: YamlFile(as_yaml({"k": data}), "f").data["k"]),
}


@pytest.mark.parametrize("name", ROUND_TRIPS)
@repeatable
@given(st.data())
def test_what_is_written_is_read_back_the_same(name, data):
    strategy, there_and_back = ROUND_TRIPS[name]
    value = data.draw(strategy)
    assert there_and_back(value) == value


@repeatable
@given(st.integers(0, 10**12), st.sampled_from([("m", Fraction(1, 1000)), ("G", 10**9), ("Gi", 2**30), ("e3", 1000)]))
def test_a_kubernetes_quantity_is_its_number_times_its_suffix(number, suffix):
    assert parse_quantity(f"{number}{suffix[0]}") == number * suffix[1]


@repeatable
@given(*[st.lists(st.integers(0, 120), min_size=3, max_size=3)] * 2)
def test_versions_are_in_the_order_of_their_numbers(one, other):
    first, second = (".".join(map(str, each)) for each in (one, other))
    assert (version_order(first) < version_order(second)) == (one < other)
    assert version_order(f"{first}-rc1") < version_order(first) == version_order(f"V{first}.0")


@repeatable
@given(slips_in("HTTPS://Hooks.example:443/a%20b/é?d=1"))
def test_a_webhook_has_one_spelling(text):
    with suppress(ValueError):
        text = parse_url(text)
        assert parse_url(text) == text


@repeatable
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), max_size=3), st.integers(1, 10**6))
def test_a_project_is_shown_as_text_that_gives_it_back(words, seconds):
    step = {"command": ["echo", *words], "time_limit": f"{seconds / 10}s", "memory": units.LEAST_MEMORY + seconds}
    project = read_project("ada", as_yaml({"steps": {"a": step}}), "p")
    assert read_project("ada", as_yaml(project_document(project)), "other") == project


@repeatable
@given(st.lists(st.tuples(st.integers(1, 9999), st.integers(1, 4), st.integers(0, 9)), min_size=1, max_size=4))
def test_the_same_jobs_in_swf_and_from_sacct_are_the_same(rows):
    lines = [swf_row(at, runs, cpus, 10**4 * 6, user) for at, (runs, cpus, user) in enumerate(rows)]
    table = ["User|Submit|Elapsed|NCPUS|Timelimit"] + [
        f"user{user}|2026-03-01T10:00:0{at}|{slurm_units.format_full_time(runs)}|{cpus}|16:40:00"
        for at, (runs, cpus, user) in enumerate(rows)
    ]
    expected = [
        (at, f"user{user}", runs, {"cpu": cpus * 1000, "time_limit": 60_000})
        for at, (runs, cpus, user) in enumerate(rows)
    ]
    assert jobs(read(swf(*lines))) == jobs(read("\n".join(table))) == expected


@pytest.mark.parametrize("pattern", [r"lab/[\w.-]{1,255}:\w{1,128}\Z", r"(?x) lab/ \S+  # ours", r"(?i)LAB/.*|other"])
def test_an_image_pattern_matches_whole_names_as_python_would(pattern):
    matches = matcher_of(parse_pattern(pattern))
    assert (matches("lab/python:3"), matches("my/lab/python:3")) == (True, False)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("[[:alpha:]]+", "Matchers differ"), ("(?!old/).+", "cannot be matched quickly: look-around")],
)
def test_an_image_pattern_that_would_be_matched_otherwise_is_refused(pattern, cause):
    with pytest.raises(ValueError, match=cause.replace(":", ".*")):
        parse_pattern(pattern)
