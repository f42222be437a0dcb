"""`dibs simulate`. The simulator is imported only when the command runs, so that `dibs --help` does not wait for it."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dibs.cli.options import file_name
from dibs.cli.output import json_option, notice, print_json
from dibs.cli.session import connect
from dibs.cli.simulate.progress import progress
from dibs.client import DibsError
from dibs.client.unpublished import site_history
from dibs.collector import collect_seldom
from dibs.core.text.units import parse_duration

if TYPE_CHECKING:
    from dibs.simulator.replays import Replay
    from dibs.simulator.scenario import Scenario
    from dibs.simulator.traces.source import Source
    from dibs.simulator.workload import Workload

ORDERS = ("fair", "fifo")


@click.command()
@click.argument("file", required=False)
@click.option("--history", metavar="TIME", help="In place of FILE: this site's own jobs of the last TIME, such as 7d.")
@click.option("--policy", metavar="FILE", help="Use this policy in place of the scenario's, the site's or none.")
@click.option("--against", metavar="FILE|fifo|fair", help="Compare with another policy, or with this in another order.")
@click.option("--nodes", metavar="FILE", help="The machine for a trace: YAML with `nodes:`, or Alibaba's node list.")
@click.option("--columns", metavar="NAME,...", help="For sacct output with no header: what came after its --format.")
@click.option("--report", metavar="FILE.html", help="Also write a page of charts, in one file.")
@json_option
def simulate(
    file: str | None,
    history: str | None,
    policy: str | None,
    against: str | None,
    nodes: str | None,
    columns: str | None,
    report: str | None,
    as_json: bool,
) -> None:
    """Replay a workload through the scheduler, on virtual time.

    FILE is a scenario, a Standard Workload Format log, sacct output or Alibaba's pod list, plain or gzipped; or - for
    standard input. Only --history needs a server.
    """
    if (file is None) == (history is None):
        raise click.UsageError("Give either a FILE, or --history with a time such as 7d.")
    if columns and history is not None:
        raise click.UsageError("--columns is for sacct output. Leave it out.")
    if history is not None:
        _check_period(history)
    against = against.lower() if against and against.lower() in ORDERS else against
    paths = [file, policy, nodes, None if against in ORDERS else against]
    if against and against not in (*ORDERS, "-") and not Path(against).exists():
        raise DibsError("invalid", f"--against takes a policy file, fifo or fair, and there is no file {against}.")
    if paths.count("-") > 1:
        raise click.UsageError("Only one file can come from standard input.")
    if report is not None:
        _check_can_be_written(report, filter(None, paths))

    from dibs.cli.simulate.output import json_of, print_replays
    from dibs.simulator.traces.reading import read_workload

    trace, rules, machine, rival = map(_source, paths)
    workload = read_workload(trace, rules, machine, columns) if trace else _history(history or "", rules, machine)
    own = "the site's" if trace is None else "the scenario's" if workload.is_scenario else "default"
    name, other_name = _names(policy, against)
    scenarios = [(name or own, workload.scenario)]
    if against is not None:
        scenarios.append((other_name, _scenario_against(workload, trace, rival, against)))
    replays = [_replay(workload, *each, is_one_of_two=against is not None) for each in scenarios]

    if report is not None:
        from dibs.simulator.report.page import report_of

        Path(report).write_text(report_of(workload, replays), encoding="utf-8", errors="replace")
        notice(f"Wrote {report}.")
    if as_json:
        print_json(json_of(workload, replays))
    else:
        print_replays(workload, replays)


def _source(path: str | None) -> "Source | None":
    from dibs.simulator.traces.source import Source

    if path is None:
        return None
    return Source.of(sys.stdin.buffer, "stdin") if path == "-" else Source.at(Path(path))


def _check_period(history: str) -> None:
    try:
        parse_duration(history)
    except ValueError as error:
        raise DibsError("invalid", f"--history: {error}") from None


def _check_can_be_written(report: str, inputs: Iterable[str]) -> None:
    """Before the run, which may be long. It leaves no trace, since the run may yet fail."""
    path = Path(report)
    existed = path.exists()
    if existed and any(path.samefile("/dev/stdin" if each == "-" else each) for each in inputs):
        raise DibsError("invalid", f"The report would overwrite {report}, which is an input. Name another file.")
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        raise DibsError("invalid", f"The report would overwrite {report}, which is not a page. Name a .html file.")
    path.open("a").close()
    if not existed:
        path.resolve().unlink()


def _history(since: str, policy: "Source | None", nodes: "Source | None") -> "Workload":
    from dibs.simulator.history.reading import workload_from
    from dibs.simulator.traces.reading import nodes_in, policy_in

    rules, machine = policy_in(policy) if policy else None, nodes_in(nodes) if nodes else None
    with connect() as client:
        answer = site_history(client, since)
    return workload_from(answer, rules, machine)


def _names(policy: str | None, against: str | None) -> tuple[str, str]:
    """Of the two policies. Files that have one name are told apart by their directories."""
    own, other = (file_name(path) if path else "" for path in (policy, against))
    if against in ORDERS:
        return own, f"order: {against}"
    return (policy or "", against or "") if own == other else (own, other)


def _scenario_against(workload: "Workload", trace: "Source | None", rival: "Source | None", order: str) -> "Scenario":
    from dibs.core.policy.model import QueueOrder
    from dibs.simulator.traces.reading import policy_in, read_workload

    if rival is None:
        policy = workload.scenario.policy
        return workload.under(replace(policy, scheduling=replace(policy.scheduling, order=QueueOrder(order)))).scenario
    if trace and workload.is_scenario:  # Its reader checks it against the policy.
        return read_workload(trace, rival).scenario
    return workload.under(policy_in(rival)).scenario


def _replay(workload: "Workload", policy: str, scenario: "Scenario", *, is_one_of_two: bool) -> "Replay":
    from dibs.simulator.replays import Replay
    from dibs.simulator.simulation import Simulation

    # Nearly all that is made stays to the end, so the collector would go through it again and again for nothing.
    collect_seldom()
    with progress(f"Replaying {workload.name}" + (f" ({policy})" if is_one_of_two else "")) as show:
        return Replay(policy, Simulation(scenario).run(lambda simulation: show(simulation.part_done)))
