"""Nodes, exits, and what a job starts with."""

import json
from itertools import pairwise

import pytest

from dibs.backends.contract import Program, Rank
from dibs.core.events import NodeSeen
from dibs.core.jobs.model import Wanted
from dibs.core.nodes.spec import Role
from dibs.core.reasons import Refusal
from dibs.core.resources import Amount
from dibs.core.text.units import MIB
from tests.clusters.conformance.harness import OWNER, PATH, attempt

AWKWARD = [
    "",
    "two words",
    "$(HOME) $$(HOME) $HOME $$ `id`",
    "${HOME} ${NOMAD_ALLOC_ID} $${node.unique.name} ${meta.rack} ${",
    '%{ if true }x%{ endif } {{ env "PATH" }} %s',
    "it's \"quoted\" \\ \\n '\\''",
    "a line\nand another\n",
    "-n * ; & | > ~ #",
    "naïve 数据 🙂",
]
SHOW = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ), os.getcwd(), sys.stdin.read()]))"


def shown(server, which):
    assert server.exit_of(which).exit_code == 0, server.log(which)
    return json.loads(server.log(which))


def test_nodes_are_reported_on_opening_and_not_again_while_they_stay_the_same(site, server):
    assert server.nodes
    for node in server.nodes:
        assert node.backend == site.engine.name
        assert node.role is (Role.HYBRID if site.engine.name == "local" else Role.EXECUTION)
        assert node.cpu >= 1000
        assert node.memory >= 1024 * MIB
        facts = server.backend.facts(node.name)
        assert facts.derivation
        assert facts.enforcement.keys() == {"cpu", "memory", "gpu", "processes"}

    server.do(server.backend.set_policy, site.policy("scheduling: {grace: 3s}\n"))
    server.run(attempt(1), "true")
    server.exit_of(attempt(1))

    for node in server.nodes:
        seen = [each.node for each in server.reports if isinstance(each, NodeSeen) and each.node.name == node.name]
        assert all(before != after for before, after in pairwise(seen))


def test_an_exit_says_how_the_command_ended(server):
    statuses = {"true": 0, "exit 3": 3, "exit 255": 255, "exit 137": 137, "sh -c 'kill -s SEGV $$'; exit $?": 139}
    for number, script in enumerate(statuses):
        server.run(attempt(number), script)

    for number, status in enumerate(statuses.values()):
        ending = server.exit_of(attempt(number))
        assert ending.exit_code == status
        assert not any([ending.interrupted, ending.out_of_memory, ending.withdrawn, ending.trouble, ending.problem])
        assert ending.ago >= 0


def test_a_missing_command_fails_and_is_named(server):
    server.run(attempt(1), ["no-such-program", "--help"])

    ending = server.exit_of(attempt(1))
    assert ending.exit_code != 0
    assert not ending.withdrawn
    assert "no-such-program" in f"{server.log(attempt(1))} {ending.problem} {ending.trouble}"


def test_a_job_is_killed_past_its_memory_and_not_before(server):
    amount = Amount(1000, 96 * MIB)
    server.run(attempt(1), ["python3", "-c", "b'x' * (400 << 20)"], amount=amount)
    server.run(attempt(2), ["python3", "-c", "b'x' * (40 << 20)"], amount=amount)

    killed, spared = server.exit_of(attempt(1)), server.exit_of(attempt(2))
    assert (killed.exit_code, killed.out_of_memory) == (137, True)
    assert (spared.exit_code, spared.out_of_memory) == (0, False)


def test_a_job_starts_with_its_owners_words_and_variables_in_their_directory(site, server):
    directory = site.directory / "it's $(HOME) ${HOME}"
    directory.mkdir()
    variables = {f"V{index}": text for index, text in enumerate(AWKWARD)} | {"LONG": "é${HOME}" * 10_000}
    command = ["python3", "-c", SHOW, *AWKWARD]
    server.run(attempt(7, 3, which=2), command, environment=variables | {"MKL_NUM_THREADS": "9"}, directory=directory)

    words, environment, started_in, typed = shown(server, attempt(7, 3, which=2))
    assert (words, started_in, typed) == (AWKWARD, str(directory), "")
    expected = variables | {
        "DIBS_JOB_ID": "7_3",
        "DIBS_ARRAY_ID": "7",
        "DIBS_TASK_ID": "3",
        "DIBS_ATTEMPT": "2",
        "DIBS_CPU": "0.25",
        "DIBS_MEMORY": str(128 * MIB),
        "OMP_NUM_THREADS": "1",
        "MKL_NUM_THREADS": "9",
    }
    assert {name: environment.get(name) for name in expected} == expected


def test_each_rank_of_a_gang_is_told_its_place_and_its_peers(site, server):
    nodes = server.nodes[0], server.nodes[-1]
    gang = [Rank(attempt(5, rank), node.name, node.address or "127.0.0.1") for rank, node in enumerate(nodes)]
    for rank in gang:
        server.send(rank.attempt, Wanted.RUN, server.work(["python3", "-c", SHOW], node=rank.node, gang=gang))

    told = [shown(server, rank.attempt)[1] for rank in gang]
    assert [(each["DIBS_RANK"], each["DIBS_NODES"]) for each in told] == [("0", "2"), ("1", "2")]
    peers, same = (each["DIBS_PEERS"].split(",") for each in told)
    assert peers == same
    if site.engine.name == "kubernetes":  # Each pod has an address of its own.
        assert len(set(peers)) == 2
    else:
        assert peers == [rank.address for rank in gang]


def test_what_plainly_cannot_start_is_refused(site, server):
    def check(command, user=OWNER, **variables):
        program = Program(command, str(site.directory), {"PATH": PATH} | variables)
        return server.call(server.backend.check(user, program, command_may_appear=False))

    assert all(isinstance(notice, str) for notice in check(["true"]))
    with pytest.raises(Refusal, match="no command"):
        check([])
    with pytest.raises(Refusal, match="NUL"):
        check(["echo", "a\0b"])
    with pytest.raises(Refusal, match="A=B"):
        check(["true"], **{"A=B": "c"})
    with pytest.raises(Refusal, match="nobody"):
        check(["true"], user="nobody")  # A personal server runs only its owner's work.
