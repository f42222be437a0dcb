"""`dibs limits` and `dibs apps`."""

import shlex

import click

from dibs.cli.output import Json, figure_text, figures_text, json_option, notice, print_json, print_table, say
from dibs.cli.session import connect
from dibs.core.reasons import listing

_ALWAYS_SHOWN = ("cpu", "memory", "gpu")
_WHAT = {"default": "default", "max": "your maximum", "largest": "largest that fits"}


@click.command()
@click.option("--app", metavar="NAME[@VERSION]", help="For this app.")
@click.option("--profile", metavar="NAME", help="With this profile.")
@click.option("--pool", metavar="NAME", help="In this pool.")
@json_option
def limits(app: str | None, profile: str | None, pool: str | None, as_json: bool) -> None:
    """Show your defaults and maxima, and the rule behind each. It also gives the largest job that fits."""
    found = connect().limits(app=app, profile=profile, pool=pool)
    if as_json:
        print_json(found)
        return
    groups = f" (in {listing(found['groups'])})" if found["groups"] else ""
    using = "".join(f", with {what} {found[what]}" for what in ("app", "profile") if found[what])
    say(f"For one job of {found['user']}{groups}{using}:\n")
    print_table(["SETTING", "KIND", "VALUE", "FROM"], [*_figure_rows(found), *_setting_rows(found)])


def _figure_rows(found: Json) -> list[list[object]]:
    rows: list[list[object]] = []
    for name in found["default"]:
        for table, what in _WHAT.items():
            value, source = found[table][name], found["sources"].get(f"{table}.{name}")
            follows_the_reservation = name.endswith("_limit") and value == found[table].get(name.removesuffix("_limit"))
            if name in _ALWAYS_SHOWN or (source and not follows_the_reservation):
                rows.append([name, what, figure_text(name, value), source])
    return rows


def _setting_rows(found: Json) -> list[list[object]]:
    settings = {
        "may_override": str(found["may_override"]).lower(),
        "priorities": ", ".join(found["priorities"]) or "none",
        "preempt": ", ".join(found["preempt"]) or "none",
        "pools": ", ".join(found["pools"]) or "none",
        "pool": found["pool"],
        "labels": ", ".join(f"{key}={value}" for key, value in found["labels"].items()),
    }
    what = {"may_override": "", "pool": "default", "labels": "default"}
    return [
        [name, what.get(name, "allowed"), value, found["sources"][name]] for name, value in settings.items() if value
    ]


@click.command()
@json_option
def apps(as_json: bool) -> None:
    """List the apps that you may run."""
    found = connect().apps()
    if as_json:
        print_json(found)
    elif found:
        print_table(["APP", "VERSION", "RESOURCES", "RUNS", "DESCRIPTION"], map(_app_row, found))
    else:
        notice("There are no apps for you. An administrator lists them in the policy.")


def _app_row(app: Json) -> list[object]:
    runs = shlex.join(app["command"]) or app["image"]
    return [app["name"], app["version"], figures_text(app["resources"]), runs, app["description"]]
