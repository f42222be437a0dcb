"""Nomad, and its other users, have the last word."""

import secrets

from dibs.backends.contract import Rank
from dibs.backends.nomad.names import Names
from dibs.core.jobs.model import Wanted
from dibs.core.resources import Amount
from dibs.core.text.units import MIB
from dibs.documents.policy.spec import read_policy
from tests.clusters.conformance.harness import AWAIT_GO, attempt, processes_with

JOB = attempt(1)


def allocations(nomad, site, which):
    return nomad.api(f"job/{Names(site.id).job(which)}/allocations")


def someone_elses(name, node, memory_mib):
    task = {
        "Name": "main",
        "Driver": "raw_exec",
        "Config": {"command": "/bin/sleep", "args": ["1000"]},
        "Resources": {"CPU": 1500, "MemoryMB": memory_mib},
    }
    on_node = {"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": node}
    group = {"Name": "theirs", "Tasks": [task]}
    return {"Job": {"ID": name, "Type": "batch", "Constraints": [on_node], "TaskGroups": [group]}}


def test_what_others_stop_restart_or_drain_is_evicted_and_never_run_again(site, nomad):
    server = site.server(policy=site.policy("scheduling: {grace: 1s}\n"))
    token = secrets.token_hex(8)
    stopped, purged, moved, restarted, drained = everything = [attempt(number) for number in range(5)]
    for which in everything:
        script = f"(setsid sh -c 'sleep 1000; :' {token} &); echo $DIBS_JOB_ID >>runs; exec sleep 1000"
        server.run(which, ["sh", "-c", script], node="nomad-2" if which == drained else "nomad-1")
    server.until(lambda: len(site.text("runs").split()) == 5)

    nomad.api(f"job/{Names(site.id).job(stopped)}", method="DELETE")
    nomad.api(f"job/{Names(site.id).job(purged)}?purge=true", method="DELETE")
    nomad.api(f"allocation/{allocations(nomad, site, moved)[0]['ID']}/stop", {})
    nomad.api(f"client/allocation/{allocations(nomad, site, restarted)[0]['ID']}/restart", {})
    nomad.api(f"node/{nomad.node_id('nomad-2')}/drain", {"DrainSpec": {"Deadline": -1}})
    try:
        endings = [server.exit_of(which) for which in everything]
        assert processes_with(token) == []
        server.until(lambda: "ineligible" in (server.latest_of("nomad-2").node.closed or ""))
    finally:
        nomad.nomad("node", "drain", "-disable", "-yes", nomad.node_id("nomad-2"))

    assert {(each.trouble.code, each.interrupted, each.withdrawn) for each in endings} == {("evicted", False, False)}
    assert [each.exit_code for each in endings] == [143, None, 143, 143, 143]
    assert "drained" in server.exit_of(drained).trouble.message
    server.until(lambda: len(server.nodes) == 2)
    live = ("pending", "running")
    server.until(
        lambda: not any(each["ClientStatus"] in live for job in everything for each in allocations(nomad, site, job))
    )
    assert sorted(site.text("runs").split()) == list("01234")


def test_an_attempt_is_not_launched_again_after_nomad_has_forgotten_it(site, server, nomad):
    server.run(JOB, f"echo ran >>runs; {AWAIT_GO}")
    server.until(lambda: site.text("runs"))
    server.close()
    site.go()

    def forgotten():
        nomad.api("system/gc", {})
        return not nomad.api(f"jobs?prefix={Names(site.id).job_prefix}")

    server.until(forgotten)
    server = server.restarted()
    server.order(JOB, Wanted.RUN)

    ending = server.exit_of(JOB)
    assert (ending.exit_code, ending.withdrawn, site.text("runs")) == (None, False, "ran\n")
    assert "Nomad cleared away" in ending.problem
    assert set(server.backend.standing()) == {JOB}


def test_what_a_system_job_takes_is_not_offered_at_all(site, nomad):
    server, agent = site.server(), someone_elses("agent", "nomad-1", 100)
    whole = server.latest_of("nomad-1").node
    agent["Job"]["Type"] = "system"
    nomad.api("jobs", agent)
    try:
        server.until(lambda: server.latest_of("nomad-1").node != whole)
        node = server.latest_of("nomad-1").node
    finally:
        nomad.api("job/agent?purge=true", method="DELETE")
    assert (whole.cpu - node.cpu, whole.memory - node.memory, node.others) == (1500, 100 * MIB, Amount())
    server.until(lambda: server.latest_of("nomad-1").node == whole)


def test_a_gang_with_a_rank_that_nomad_cannot_place_is_withdrawn_whole_with_nomads_reason(site, nomad):
    server = site.server(policy=read_policy("nomad: {mhz_per_cpu: 1000}", "policy.yaml"))
    nomad.nomad("namespace", "apply", "elsewhere")
    nomad.api("jobs?namespace=elsewhere", someone_elses("hog", "nomad-2", 15_990))
    try:
        server.until(lambda: server.latest_of("nomad-2").node.others == Amount(1500, 15_990 * MIB))
        gang = [Rank(attempt(5, rank), node.name, node.address) for rank, node in enumerate(server.nodes)]
        for rank in gang:
            server.run(rank.attempt, "echo ran >>runs", node=rank.node, gang=gang)
        server.until(lambda: any("of its gang" in note.message for note in server.notes(gang[0].attempt)))
        server.until(lambda: server.notes(gang[1].attempt))
        overdue = read_policy("nomad: {mhz_per_cpu: 1000, start_within: 1s}", "policy.yaml")
        server.do(server.backend.set_policy, overdue)  # From the outset, it could pass before the first rank is ready.
        for rank in gang:
            server.send(rank.attempt, Wanted.RUN)  # Saves waiting for its next look.
        placed, blocked = (server.exit_of(rank.attempt) for rank in gang)
    finally:
        nomad.api("job/hog?namespace=elsewhere&purge=true", method="DELETE")

    assert (placed.withdrawn, blocked.withdrawn, site.text("runs")) == (True, True, "")
    assert "waits for 5_1 of its gang" in placed.trouble.message
    assert "no room for it on nomad-2, which is short of memory" in blocked.trouble.message
    assert [note.code for note in server.notes(gang[1].attempt)] == ["blocked"]
    server.until(lambda: server.latest_of("nomad-2").node.others == Amount())


def test_a_job_that_only_has_our_name_is_left_alone(site, server, nomad):
    name = Names(site.id).job(JOB)
    nomad.api("jobs", someone_elses(name, "nomad-1", 20))
    try:
        server.run(JOB, "true")
        assert server.exit_of(JOB).trouble.code == "name_taken"
        server.do(server.backend.release, JOB)
        server.until(lambda: not server.backend.standing())

        assert nomad.api(f"job/{name}")["Stop"] is False
    finally:
        nomad.api(f"job/{name}?purge=true", method="DELETE")


def test_tasks_that_run_before_or_after_the_main_one_are_counted_as_nomad_counts_them(server, nomad):
    staged = someone_elses("staged", "nomad-1", 4000)
    tasks = staged["Job"]["TaskGroups"][0]["Tasks"]
    for hook, sidecar, mib in ("prestart", False, 9000), ("prestart", True, 1000), ("poststop", False, 2000):
        resources, lifecycle = {"CPU": 100, "MemoryMB": mib}, {"Hook": hook, "Sidecar": sidecar}
        tasks.append(tasks[0] | {"Name": f"of-{mib}", "Resources": resources, "Lifecycle": lifecycle})
    server.until(lambda: server.latest_of("nomad-1").node.others == Amount())  # An earlier test's job may be stopping.
    nomad.api("jobs", staged)
    try:
        others = server.until(lambda: (taken := server.latest_of("nomad-1").node.others).memory and taken)
        plans = [nomad.api("job/more/plan", someone_elses("more", "nomad-1", mib)) for mib in (6000, 6001)]
    finally:
        nomad.api("job/staged?purge=true", method="DELETE")

    assert others == Amount(1600, 10_000 * MIB)
    assert [plan["FailedTGAllocs"] is None for plan in plans] == [True, False]
    server.until(lambda: server.latest_of("nomad-1").node.others == Amount())


def test_a_released_attempt_is_removed_once_and_not_asked_about_again(server):
    server.run(JOB, "true")
    server.exit_of(JOB)
    server.do(server.backend.release, JOB)

    server.until(lambda: not server.backend._releasing)
    server.until(lambda: not server.backend.standing())
