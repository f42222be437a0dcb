"""`dibs usage`."""

import click

from dibs.cli.output import Json, figure_text, json_option, moment, notice, print_json, print_table, say
from dibs.cli.session import connect
from dibs.core.text.spreadsheets import usage_csv
from dibs.core.text.units import format_duration

_HOURS = ("cpu_hours", "gpu_hours", "memory_gib_hours")


@click.command()
@click.option("--by", default="user", metavar="user|group|app", help="What each row is for. Default: user.")
@click.option("--since", metavar="DATE|TIME", help="The first day in UTC, such as 2025-01-31; or 7d. Default: 30d.")
@click.option("--until", metavar="DATE", help="The last day to count. Default: today.")
@click.option("--csv", "as_csv", is_flag=True, help="Print the totals alone, as CSV.")
@json_option
def usage(by: str, since: str | None, until: str | None, as_csv: bool, as_json: bool) -> None:
    """Report what has been used, and advise on what to ask for."""
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    report = connect().usage(by=by, since=since, until=until)
    if as_json:
        print_json(report)
    elif as_csv:
        click.echo(usage_csv(report), nl=False)
    else:
        _print_report(report)


def _print_report(report: Json) -> None:
    days = f"from {report['since']} to {report['until']} (UTC)"
    if report["rows"]:
        say(f"Reserved {days}:")
        heads = [report["by"].upper(), "JOBS", "CPU-HOURS", "GPU-HOURS", "GIB-HOURS", "CPU TIME USED"]
        print_table(heads, map(_use_row, report["rows"]))
    else:
        notice(f"Nothing ran {days}.")
    if report["quotas"]:
        say("")
        print_table(["QUOTA", "IN USE", "LIMIT", "SET BY"], map(_quota_row, report["quotas"]))
    if report["budgets"]:
        say("")
        print_table(["BUDGET", "SPENT", "OF", "RENEWED", "SET BY"], map(_budget_row, report["budgets"]))
    if report["advice"]:
        say("\n" + "\n".join(advice["message"] for advice in report["advice"]))


def _use_row(row: Json) -> list[object]:
    return [row["name"], row["jobs"], *(f"{row[key]:.2f}" for key in _HOURS), format_duration(row["cpu_time"])]


def _quota_row(quota: Json) -> list[object]:
    resource = quota["resource"]
    return [resource, figure_text(resource, quota["in_use"]), figure_text(resource, quota["limit"]), quota["rule"]]


def _budget_row(budget: Json) -> list[object]:
    name, allowed = f"{budget['resource'].upper()}-hours", f"{budget['hours']:.10g} a {budget['per']}"
    return [name, f"{budget['spent']:.2f}", allowed, moment(budget["until"]), budget["rule"]]
