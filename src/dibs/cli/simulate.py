"""`dibs simulate`."""

import click

from dibs.cli.options import read_text
from dibs.cli.output import Json, json_option, notice, print_fields, print_json, print_table, say
from dibs.core.units import format_duration

JOBS_SHOWN = 40


@click.command()
@click.argument("file")
@click.option("--policy", metavar="FILE", help="Use this policy in place of the scenario's.")
@json_option
def simulate(file: str, policy: str | None, as_json: bool) -> None:
    """Play a scenario through the scheduler, on virtual time. It needs no server."""
    from dibs.simulator.results import results_of
    from dibs.simulator.scenario import read_scenario
    from dibs.simulator.simulation import Simulation

    scenario = read_scenario(read_text(file), file, None if policy is None else (read_text(policy), policy))
    results = results_of(Simulation(scenario).run())
    if as_json:
        print_json(results)
        return
    jobs, services, summary = results["jobs"], results["services"], results["summary"]
    if services:
        _print_services(services)
    figures = _print_jobs(jobs, summary) if jobs or not services else {}
    print_fields(figures | {"CPU utilisation": f"{summary['utilisation']:.1%}"})


def _print_services(services: list[Json]) -> None:
    heads = ["SERVICE", "USER", "STATE", "TASKS DONE", "INTERRUPTED", "WAITING", "LONGEST WAIT", "NOTE"]
    print_table(heads, map(_service_row, services))
    for service in services:
        for change in service["refused_changes"]:
            when = format_duration(change["at"])
            notice(f"Scaling {service['name']} at {when} was refused. {change['reason']['message']}")
    say("")


def _service_row(service: Json) -> list[object]:
    tasks = service["tasks"]
    counts = tasks["done"], tasks["interrupted"], tasks["waiting"], format_duration(tasks["max_wait"])
    return [service["name"], service["owner"], service["state"], *counts, service["reason"]["message"]]


def _print_jobs(jobs: list[Json], summary: Json) -> dict[str, object]:
    """Returns their part of the summary."""
    heads = ["ID", "NAME", "USER", "STATE", "SUBMITTED", "STARTED", "FINISHED", "RAN FOR", "PREEMPTED", "NOTE"]
    print_table(heads, map(_row, jobs[:JOBS_SHOWN]))
    if len(jobs) > JOBS_SHOWN:
        notice(f"... and {len(jobs) - JOBS_SHOWN} more, which --json lists.")
    say("")
    return {
        "Jobs": summary["jobs"],
        "Mean wait": format_duration(summary["mean_wait"]),
        "Longest wait": format_duration(summary["max_wait"]),
        "Mean bounded slowdown": f"{summary['mean_bounded_slowdown']:.2f}",
    }


def _row(job: Json) -> list[object]:
    times = (job[key] for key in ("submitted", "started", "finished", "ran_for"))
    note = job["reason"]["message"] if job["state"] in ("refused", "failed", "cancelled") else ""
    shown = [None if seconds is None else format_duration(seconds) for seconds in times]
    return [job["id"], job["name"], job["user"], job["state"], *shown, job["preemptions"], note]
