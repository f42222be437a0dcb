"""What a large policy adds to a submission, beside an empty one in the same run. See docs/performance.md."""

import getpass
import json
import os
import random
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from one_machine import DIBS, TRUE, report, seconds_for

from dibs import Client
from dibs.core.admission.requests import resolve_terms
from dibs.core.nodes.spec import NodeSpec
from dibs.core.state.model import State
from dibs.core.text.units import TIB
from dibs.documents.policy.spec import read_policy

USERS, GROUPS, RULES, APPS = 5000, 500, 2000, 50
GROUPS_EACH = 3
SAMPLES = 1000
PEOPLE = [getpass.getuser(), *(f"user{number}" for number in range(1, USERS))]


def large_policy() -> str:
    """Everyone is in three groups, each with a quota, a share and rules; so is whoever runs this."""
    pick = random.Random(0)
    members: dict[str, list[str]] = {f"group{number}": [] for number in range(GROUPS)}
    for person in PEOPLE:
        for group in pick.sample(list(members), GROUPS_EACH):
            members[group].append(person)
    groups = {name: {"members": people, "share": 2, "quota": {"cpu": 64}} for name, people in members.items()}
    apps = {f"app{number}": {"version": "1.0", "resources": {"memory": "1Gi"}} for number in range(APPS)}
    rules = [{"for": "everyone", "max": {"cpu": 4, "memory": "16Gi"}, "quota": {"jobs": 100}}]
    rules += [{"for": f"group:{name}", "max": {"cpu": pick.randint(4, 32)}} for name in groups]
    rules += [{"for": f"group:{name}", "app": pick.choice(list(apps)), "max": {"memory": "96Gi"}} for name in groups]
    rules += [{"for": f"user:{person}", "max": {"memory": "32Gi"}} for person in PEOPLE[: RULES - len(rules)]]
    pools = {"default": {"max_node_share": 0.5}}
    return json.dumps({"groups": groups, "apps": apps, "rules": rules, "pools": pools}, indent=1)


@contextmanager
def server() -> Iterator[Client]:
    with tempfile.TemporaryDirectory(prefix="dibs-bench-") as home:
        options = {"env": os.environ | {"DIBS_HOME": home, "DIBS_URL": ""}, "check": True, "capture_output": True}
        subprocess.run([DIBS, "server", "start", "--cpu", "4", "--memory", "8Gi"], **options)
        try:
            with Client(f"unix:{home}/socket") as client:
                yield client
        finally:
            subprocess.run([DIBS, "server", "stop"], **options)


def submission_seconds(client: Client) -> float:
    """Each job has ended before the next, so that its launch is not timed along with another's submission."""
    jobs = []
    seconds = seconds_for(lambda: jobs.append(client.submit([TRUE])))
    client.wait(jobs[0]["id"])
    return seconds


def first_request_seconds(text: str) -> float:
    """A person's limits are worked out once for each version of the policy. This is that once."""
    state = State(read_policy(text, "policy"))
    state.set_node(NodeSpec("a", 64_000, TIB))
    return seconds_for(lambda: [resolve_terms(state, state.person(user), "job", {}) for user in PEOPLE]) / USERS


def main() -> None:
    text = large_policy()
    with server() as empty, server() as large:
        applying = seconds_for(lambda: large.apply_policy(text))
        pairs = [(submission_seconds(empty), submission_seconds(large)) for _ in range(SAMPLES)]
    without, with_it = (statistics.median(times) for times in zip(*pairs, strict=True))
    first = first_request_seconds(text) - first_request_seconds("")
    print(f"{USERS} users, {GROUPS} groups, {RULES} rules")
    report("Applying it", f"{applying:.1f} s")
    report(
        "A submission, API", f"{1000 * with_it:.2f} ms", f"{with_it / without:.2f} of an empty policy's; target 1.20"
    )
    report("A person's first under it adds", f"{1000 * first:.2f} ms", f"{first / without:.2f} of that")


if __name__ == "__main__":
    main()
