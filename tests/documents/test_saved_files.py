"""Every kind of file, saved in every way, by every door: the same result as a clean one, or a message with the cause.

The commands run in this process, since there are some hundreds of them.
"""

import gc
import json
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from dibs import DibsError
from dibs.cli.main import dibs
from dibs.core.reasons import Refusal
from dibs.core.text.units import GIB
from tests.documents import samples
from tests.site import POLICY
from tests.web.browser import Visitor
from tests.web.filling import submit

_FIXED_WORDS = r"\b(fifo|everyone|unlimited|low|normal|true|false|execution|Always|[0-9]+(Gi|G|h|m))\b"


def in_capitals(text):
    """Keys and fixed words, but no name."""
    return re.sub(rf"\b(?!café|last)\w+(?=:\s)|{_FIXED_WORDS}", lambda word: word[0].upper(), text)


def outside_quotes(old, new):
    return lambda text: re.sub(rf'"[^"]*"|({old})', lambda match: new if match[1] else match[0], text)


ANY_FILE = {
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "a byte-order mark": lambda text: "\ufeff" + text,
    "no last line end": str.rstrip,
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n  \n"),
    "spaces and tabs at the ends of lines": lambda text: text.replace("\n", " \t \n"),
}
ACCENTS = {"accents as letters of their own": lambda text: unicodedata.normalize("NFD", text)}
PASTED = {"no-break spaces": outside_quotes(" ", "\N{NO-BREAK SPACE}")}
YAML = ANY_FILE | PASTED
YAML |= {
    "a tab after each colon": lambda text: text.replace(": ", ":\t"),
    "stray spaces": lambda text: "  " + text.replace(": ", " :  ").replace(", ", " ,  ").replace("\n", "\n  "),
    "capitals": in_capitals,
    "spaces in keys": lambda text: re.sub(r"(?<=[a-z])_(?=\w+:\s)", " ", text),
}
TRACE = ANY_FILE | PASTED
TRACE |= {"spaces around cells": lambda text: re.sub(r"[|]|,(?![a-z]+=)", r" \g<0> ", text)}
TRACE |= {"a heading in capitals": lambda text: re.sub(r"(?m)\A.*|^;.*", lambda line: line[0].upper(), text)}
SACCT = TRACE | ACCENTS | {"small letters": str.lower}
SCRIPT = ANY_FILE | PASTED | ACCENTS
SCRIPT |= {
    "tabs": outside_quotes(" ", "\t"),
    "a margin": lambda text: text.replace("#S", "  #S"),
    "capitals": lambda text: re.sub(r"--[a-z-]+", lambda flag: flag[0].upper(), text),
    "small letters": str.lower,
}


def curly_quotes(text):
    return re.sub(r'"(a b|café a)"', "\u201c\\1\u201d", text)


YAML_SLIPS = {
    "is a curly quote": curly_quotes,
    r"invisible character here, U\+200B": lambda text: text.replace(": ", "\u200b: "),
    "is indented with a tab": lambda text: f"{text}more:\n\tkey: 1\n",
}
SCRIPT_SLIPS = {"is a curly quote": curly_quotes, "has a long dash": lambda text: text.replace("--mem", "\u2013mem")}


def policy_in_force(site, _):
    limits = site.client.limits(app="café")
    site.client.apply_policy(POLICY)
    return limits["max"]["cpu"], limits["max"]["time_limit"], limits["default"]["memory"], limits["priorities"]


def project_saved(site, _):
    return [(step["name"], step["after"], step["overrides"]) for step in site.client.delete_project("saved")["steps"]]


def service_declared(site, _):
    service = site.client.service("saved")
    site.client.stop_service("saved", force=True)
    return service["command"], service["wanted"], service["resources"]["memory"]


def jobs_played(_, answer):
    return [(job["user"], job["started"], job["finished"], job["resources"]["cpu"]) for job in answer["jobs"]]


def profiles_made(_, answer):
    profiles = answer["profiles"] if isinstance(answer, dict) else answer
    return [(each["name"], each["limits"], [image["pull_policy"] for image in each["images"]]) for each in profiles]


def job_submitted(site, number):
    job = site.client.job(number)
    return job["name"], job["state"], job["resources"]["cpu"], job["resources"]["memory"], job["time_limit"]


def on_the_page(path, *buttons):
    def send(site, text):
        visitor = Visitor.of(site)
        page = submit(visitor, visitor.get(path), buttons[0], {"text": text})
        if re.search(r"Line [0-9]", page.text):
            raise Refusal("invalid", page.text)
        for button in buttons[1:]:
            submit(visitor, page, button)

    return send


class Kind(NamedTuple):
    text: str
    command: str
    outcome: Callable
    expected: object
    ways: dict
    slips: dict = {}  # noqa: RUF012
    api: Callable | None = None
    page: Callable | None = None


KINDS = {
    "policy": Kind(
        samples.POLICY,
        "policy apply {} --json",
        policy_in_force,
        (3, None, 2 * GIB, ["low", "normal"]),
        YAML | ACCENTS,
        YAML_SLIPS,
        lambda site, text: site.client.apply_policy(text),
        on_the_page("/admin/policy", "Review", "Apply"),
    ),
    "project": Kind(
        samples.PROJECT,
        "project apply {} --json",
        project_saved,
        [("café", [], {"memory": GIB, "priority": "low"}), ("last", ["café"], {"time_limit": 7200})],
        YAML | ACCENTS,
        YAML_SLIPS,
        lambda site, text: site.client.apply_project(text),
        on_the_page("/projects/new", "Save"),
    ),
    "service": Kind(
        samples.SERVICE,
        "service apply {} --json",
        service_declared,
        (["echo", "a b"], 0, GIB),
        YAML,
        YAML_SLIPS,
        lambda site, text: site.client.apply_service(text),
    ),
    "profileList": Kind(
        samples.PROFILE_LIST,
        "profiles import {} --json",
        profiles_made,
        [("café", {"cpu": 2, "memory": 2 * GIB}, ["Always"])],
        YAML | ACCENTS,
        YAML_SLIPS,
        lambda site, text: site.client.import_profiles(text),
    ),
    "kubectl": Kind(
        samples.KUBECTL,
        "profiles generate {} --shares 1 --margin 0 --json",
        profiles_made,
        [("café-1of1", {"cpu": 8, "memory": 32 * GIB}, [])],
        ANY_FILE | PASTED,
        api=lambda site, text: site.client.generate_profiles(nodes=text, shares=[1], margin=0),
    ),
    "scenario": Kind(
        samples.SCENARIO,
        "simulate {} --json",
        jobs_played,
        [("zoé", 0, 3600, 3), ("bo", 3600, 4200, 3)],
        YAML | ACCENTS,
        YAML_SLIPS,
    ),
    "nodes": Kind(
        samples.NODES,
        "simulate pods.csv --nodes {} --json",
        jobs_played,
        [("user", 10, 110, 3), ("user", 110, 160, 2)],
        YAML | ACCENTS,
    ),
    "sacct": Kind(
        samples.SACCT, "simulate {} --json", jobs_played, [("zoé", 0, 3600, 4), ("bo", 3600, 3630, 1)], SACCT
    ),
    "SWF": Kind(samples.SWF, "simulate {} --json", jobs_played, [("user1", 0, 100, 4), ("user2", 100, 150, 1)], TRACE),
    "pods": Kind(
        samples.PODS,
        "simulate {} --nodes nodes.yaml --json",
        jobs_played,
        [("user", 10, 110, 3), ("user", 110, 160, 2)],
        TRACE,
    ),
    "script": Kind(
        samples.SCRIPT,
        "sbatch --parsable {}",
        job_submitted,
        ("café a", "suspended", 2, GIB, 5400),
        SCRIPT,
        SCRIPT_SLIPS,
    ),
}
DOORS = [
    (name, door)
    for name, kind in KINDS.items()
    for door in ("file", "stdin", *["api"] * bool(kind.api), *["page"] * bool(kind.page))
]


@pytest.fixture
def give(site, monkeypatch):
    """Returns the answer, or raises with the message."""
    monkeypatch.chdir(site.work)
    monkeypatch.setenv("DIBS_HOME", str(site.home))
    monkeypatch.delenv("DIBS_URL", raising=False)
    (site.work / "nodes.yaml").write_bytes(samples.NODES.encode())
    (site.work / "pods.csv").write_bytes(samples.PODS.encode())

    def through(door, kind, data):
        if door in ("api", "page"):
            return getattr(kind, door)(site, data.decode())
        (site.work / "given").write_bytes(data)
        name = "given" if door == "file" else "" if kind.command.startswith("sbatch") else "-"
        result = CliRunner().invoke(dibs, kind.command.format(name), data * (door == "stdin"), catch_exceptions=False)
        if result.exit_code:
            raise Refusal("invalid", result.stderr)
        return json.loads(result.stdout)

    thresholds = gc.get_threshold()
    yield through
    gc.unfreeze()  # `simulate` takes the process for its own.
    gc.set_threshold(*thresholds)


@pytest.mark.parametrize(("name", "door"), DOORS)
def test_a_file_means_the_same_however_it_was_saved(site, give, name, door):
    kind = KINDS[name]
    for way, save in {"clean": str, **kind.ways}.items():
        try:
            outcome = kind.outcome(site, give(door, kind, save(kind.text).encode()))
        except (Refusal, DibsError) as refusal:
            outcome = refusal
        assert (way, outcome) == (way, kind.expected)


@pytest.mark.parametrize(("name", "door"), [each for each in DOORS if KINDS[each[0]].slips])
def test_what_could_mean_two_things_is_named(give, name, door):
    for cause, slip in KINDS[name].slips.items():
        with pytest.raises((Refusal, DibsError), match=cause):
            give(door, KINDS[name], slip(KINDS[name].text).encode())


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize(("name", "door"), [each for each in DOORS if each[1] in ("file", "stdin")])
def test_what_is_not_utf8_is_told_so(give, name, door, encoding):
    """A trace that has lost only some letters is still replayed."""
    kind, cure = KINDS[name], r"(not UTF-8 text|UTF-16).* Save .* as UTF-8"
    if name in ("sacct", "SWF", "pods") and encoding == "cp1252":
        assert re.search(cure, give(door, kind, kind.text.encode(encoding))["assumed"][0])
    else:
        with pytest.raises(Refusal, match=cure):
            give(door, kind, kind.text.encode(encoding))


def test_a_policy_that_was_sent_with_a_byte_order_mark_can_be_shown_and_applied_again(site):
    site.client.apply_policy("\ufeff" + samples.POLICY)
    (site.work / "shown.yaml").write_text(site.dibs("policy", "show").stdout)

    assert not site.json("policy", "apply", "shown.yaml")["applied"]
