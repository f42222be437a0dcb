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
    jobs, summary = results["jobs"], results["summary"]
    heads = ["ID", "NAME", "USER", "STATE", "SUBMITTED", "STARTED", "FINISHED", "RAN FOR", "PREEMPTED", "NOTE"]
    print_table(heads, map(_row, jobs[:JOBS_SHOWN]))
    if len(jobs) > JOBS_SHOWN:
        notice(f"... and {len(jobs) - JOBS_SHOWN} more, which --json lists.")
    say("")
    figures = {
        "Jobs": summary["jobs"],
        "Mean wait": format_duration(summary["mean_wait"]),
        "Longest wait": format_duration(summary["max_wait"]),
        "Mean bounded slowdown": f"{summary['mean_bounded_slowdown']:.2f}",
        "CPU utilisation": f"{summary['utilisation']:.1%}",
    }
    print_fields(figures)


def _row(job: Json) -> list[object]:
    times = (job[key] for key in ("submitted", "started", "finished", "ran_for"))
    note = job["reason"]["message"] if job["state"] in ("refused", "failed", "cancelled") else ""
    shown = [None if seconds is None else format_duration(seconds) for seconds in times]
    return [job["id"], job["name"], job["user"], job["state"], *shown, job["preemptions"], note]
