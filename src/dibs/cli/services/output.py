"""Services, in words and tables."""

import shlex
import time
from collections.abc import Sequence

from dibs.cli.output import Json, app_text, moment, print_fields, print_table, resources_text, say
from dibs.core.reasons import listing
from dibs.core.text.units import format_bytes, format_count, format_duration

_PLAIN_REASONS = ("running", "healthy", "protected", "unprotected")


def service_line(service: Json) -> str:
    return f"Service {service['name']} is {service['state']}. {service['reason']['message']}"


def print_services(services: Sequence[Json]) -> None:
    def row(service: Json) -> list[object]:
        replicas, reason = service["replicas"], service["reason"]
        running, busy = sum(each["state"] == "running" for each in replicas), sum(each["busy"] for each in replicas)
        note = service["url"] or "" if reason["code"] == "steady" else reason["message"].split(" running. ", 1)[-1]
        return [service["name"], service["owner"], service["state"], service["wanted"], running, busy, note]

    print_table(["SERVICE", "OWNER", "STATE", "WANTED", "RUNNING", "BUSY", "NOTE"], map(row, services))


def print_service(service: Json) -> None:
    sidecars = {f"Side-car {each['name']}": _sidecar_text(each) for each in service["sidecars"]}
    fields = {
        "Service": f"{service['owner']}/{service['name']}, revision {service['revision']}",
        "State": f"{service['state']}. {service['reason']['message']}",
        "Address": service["url"],
        "App": app_text(service),
        "Profile": service["profile"],
        "Command": service["command"] and shlex.join(service["command"]),
        "Directory": service["directory"],
        "Variables": listing(service["env"] or ()),
        "Each replica": resources_text(service) + (", with its side-cars" if sidecars else ""),
        **sidecars,
        "Time limit": service["time_limit"] and format_duration(service["time_limit"]),
        "Health": service["health"] and _health_text(service["health"]),
        "Autoscaling": service["autoscale"] and _autoscale_text(service["autoscale"]),
        "Tie-break": service["tie_break"] if service["tie_break"] != "newest" else None,
        "Idle timeout": service["idle_timeout"] and format_duration(service["idle_timeout"]),
        "Shared with": listing(service["shared_with"]),
        "Started": moment(service["started"]),
    }
    print_fields(fields)
    if service["replicas"]:
        say("")
        heads = ["REPLICA", "STATE", "WORK", "HEALTH", "NODE", "RESTARTS", "COST", "NOTE"]
        print_table(heads, map(_replica_row, service["replicas"]))
    for replica, said in service["health"]["output"].items() if service["health"] else ():
        say(f"The health command of {replica} said: {said}")


def _sidecar_text(sidecar: Json) -> str:
    size = f"{sidecar['cpu']} CPU, {format_bytes(sidecar['memory'])}"
    return f"{shlex.join(sidecar['command'])} ({size})" if sidecar["command"] else size


def _health_text(health: Json) -> str:
    how = (
        shlex.join(health["command"]) if health["command"] else f"GET {health['path']}" if health["path"] else "checked"
    )
    failures = format_count(health["failures"], "failure")
    return f"{how} every {format_duration(health['interval'])}; restarted after {failures} in a row"


def _autoscale_text(autoscale: Json) -> str:
    parts = [f"{autoscale['min_replicas']} to {autoscale['max_replicas']}"]
    if autoscale["demand"] is not None:
        parts.append(f"demand {autoscale['demand']:g} at {autoscale['per_replica']:g} each")
    if autoscale["busy_share"] is not None:
        parts.append(f"at most {autoscale['busy_share']:.0%} busy")
    return ", ".join([*parts, f"cool-down {format_duration(autoscale['cooldown'])}"])


def _replica_row(replica: Json) -> list[object]:
    work, reason = None, replica["reason"]
    if replica["state"] == "running":
        work = (
            f"{'busy' if replica['busy'] else 'idle'} {format_duration(max(0, round(time.time() - replica['since'])))}"
        )
    notes = [
        "Protected." if replica["protected"] else "",
        "" if reason["code"] in _PLAIN_REASONS else reason["message"],
    ]
    about = replica["health"], replica["node"], max(0, replica["attempts"] - 1), replica["cost"]
    return [replica["id"], replica["state"], work, *about, " ".join(filter(None, notes))]


def plan_lines(plan: Json, *, dry_run: bool) -> list[str]:
    goes, stays, starts = ("would go", "would stay", "would start") if dry_run else ("goes", "stays", "to start")
    lines = [
        f"{each['id']} {goes}{' when its task ends' if each['waits'] else ''}. {each['why']}" for each in plan["going"]
    ]
    lines += (f"{each} {stays} after all." for each in plan["taken_back"])
    if plan["added"]:
        lines.append(f"{format_count(plan['added'], 'new replica')} {starts}.")
    if dry_run and plan["undecided"]:
        more = format_count(plan["undecided"], "more replica" if plan["going"] else "replica")
        rest = "the rest" if plan["going"] else "all"
        lines.append(f"{more} would have to go, but {rest} are busy or protected. The first to be free would go.")
    return lines
