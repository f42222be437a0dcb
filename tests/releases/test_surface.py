"""Whatever a release promised to users' scripts still holds."""

from pathlib import Path

import click
import pytest
from pydantic import BaseModel

from tests.releases.surface import surface_of
from tests.releases.surface.commands import every_command, facts_of
from tests.releases.surface.python import parameters_of
from tests.releases.surface.record import as_text, breaches, parse
from tests.releases.surface.schemas import facts_in


def test_nothing_that_a_release_recorded_is_gone_or_newly_required(site):
    now, records = surface_of(site), sorted(Path(__file__).parent.glob("*/surface.txt"))
    assert records
    assert parse(as_text(now)) == now
    broken = [f"{path.parent.name}: {each}" for path in records for each in breaches(parse(path.read_text()), now)]
    assert not broken, "\n".join(broken)


def test_every_command_that_prints_takes_json():
    """Slurm's commands print as Slurm's do, and those for a replica print nothing of their own."""
    leaves = {name: command for name, command in every_command() if not isinstance(command, click.Group)}
    without = {name.removeprefix("dibs ") for name, command in leaves.items() if "--json" not in facts_of(command)}
    slurms = {"sacct", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun"}
    assert without == slurms | {"busy", "replica cost", "replica retire"}


def command(*parameters):
    return facts_of(click.Command("it", params=list(parameters)))


def flag(name, **how):
    return click.Option([name], **how)


def model(**fields):
    return type("It", (BaseModel,), {"__annotations__": fields, **{key: None for key in fields if key.startswith("o")}})


def keys(*, is_reply=False, **fields):
    """Those that start with o are optional."""
    schema = model(**fields).model_json_schema()
    return facts_in(schema, schema, is_reply=is_reply)


CHANGES = {
    "a flag may be added": (command(), command(flag("--new")), []),
    "a flag may not go": (command(flag("--old")), command(), ["it has lost --old="]),
    "nor stop taking a value": (command(flag("--a")), command(flag("--a", is_flag=True)), ["it has lost --a="]),
    "nor become required": (command(flag("--a")), command(flag("--a", required=True)), ["it now needs --a"]),
    "a required argument may not be added": (command(), command(click.Argument(["id"])), ["it now needs 1"]),
    "a parameter may get a default": (parameters_of(lambda a: 0), parameters_of(lambda a=1, *, b=2: 0), []),
    "a parameter may not lose it": (parameters_of(lambda a=1: 0), parameters_of(lambda a: 0), ["it now needs a"]),
    "nor its place": (parameters_of(lambda a: 0), parameters_of(lambda *, a: 0), ["it has lost 1:a"]),
    "a new section may need keys": (keys(), keys(opt=model(key=int)), []),
    "an old one may not": (keys(opt=model(one=int)), keys(opt=model(one=int, key=int)), ["it now needs opt.key"]),
    "a reply may gain a field": (keys(is_reply=True), keys(is_reply=True, key=int), []),
    "a reply's field may not become null": (
        keys(is_reply=True, key=int),
        keys(is_reply=True, key=int | None),
        ["it has lost key:integer"],
    ),
}


@pytest.mark.parametrize(("before", "after", "found"), CHANGES.values(), ids=CHANGES)
def test_only_what_would_break_a_script_is_a_breach(before, after, found):
    assert breaches({"it": set(before)}, {"it": set(after), "a new subject": {"key!"}}) == found


def test_a_subject_may_not_go():
    assert breaches({"command dibs ls": set()}, {}) == ["command dibs ls is gone"]
