"""What outside engines report, and what they cannot do."""

import pytest

from dibs.core.admission.notices import cuts_in
from dibs.core.admission.requests import NO_CHOICE, offer_for
from dibs.core.events import AttemptExited, AttemptNoted, Cancel, NodeGone, NodeLost, NodeSeen, Retry, Suspend
from dibs.core.reasons import Reason, Refusal
from dibs.core.resources import Amount, BackendName, Feature
from dibs.core.services.events import Declare, DrainNode
from dibs.core.services.model import Settings
from dibs.core.text.units import GIB
from dibs.documents.services.recipes import revision_of
from tests.core.cluster import Cluster, job, node

EVICTED, NO_PULL = Reason("evicted", "It was evicted."), Reason("image_pull", "Its image cannot be pulled.")
UNBOUND = Reason("not_started", "It was not bound in time.")


def lacking(*features, name="k", backend=BackendName.KUBERNETES, **more):
    return node(name, gpus=["T4"], backend=backend, lacks=frozenset(features), **more)


def ends(cluster, name, exit_code=None, **more):
    return cluster.send(AttemptExited(cluster[name].id, cluster[name].attempt.number, exit_code, **more))


TROUBLES = {
    "it fails whatever the exit code": ({}, EVICTED, ("failed", "evicted", 0)),
    "retries apply": ({"retries": 1}, NO_PULL, ("pending", "image_pull", 1)),
    "evicted work that may be requeued starts again": ({"preempt": "requeue"}, EVICTED, ("running", "running", 0)),
    "but not after other trouble": ({"preempt": "requeue"}, NO_PULL, ("failed", "image_pull", 0)),
}


@pytest.mark.parametrize(("asked", "trouble", "outcome"), TROUBLES.values(), ids=TROUBLES)
def test_the_engines_trouble_is_the_reason(asked, trouble, outcome):
    ended = ends(Cluster(running=[job("j", **asked)]), "j", 0, trouble=trouble)["j"]

    assert (ended.state, ended.reason.code, ended.failures) == outcome


def test_an_evicted_replica_starts_again_at_once():
    cluster = Cluster()
    revision, _ = revision_of(cluster.state, cluster.state.person("ada"), "s", {}, 1)
    cluster.numbers["s"], cluster.scripts = 1, Cluster(running=[job("endless")]).scripts
    cluster.send(Declare(1, "ada", "s", "ada", revision, Settings(), 1))

    replica = ends(cluster, "s_0", 137, trouble=EVICTED)["s_0"]

    assert (replica.live.number, replica.failures) == (2, 0)


def test_a_withdrawn_job_backs_off_with_the_engines_reason_and_tries_another_node():
    cluster = Cluster(node("a"), node("b")).submit(job("j"))
    for delay in ("2s", "4s", "8s"):
        ends(cluster, "j", withdrawn=True, trouble=UNBOUND).restart()
        assert cluster.reason("j").message == f"It was not bound in time. It is tried again in {delay}."
        cluster.wait(delay)

    assert [step.reason.details["node"] for step in cluster.timeline("j") if step.kind == "started"] == [*"abab"]
    assert cluster["j"].failures == 0


def test_a_withdrawn_job_keeps_its_age():
    cluster = Cluster(running=[job("first", cpu=4, runs_for="1h")]).submit(job("j", cpu=4)).wait("1h")
    ends(cluster.submit(job("next", cpu=4)), "j", withdrawn=True, trouble=UNBOUND).wait("2s")

    assert cluster["j"].waiting_since == 2


def test_a_note_is_logged_when_it_changes():
    cluster, running = Cluster(running=[job("j")]), Reason("running", "It is running.")
    for reason in (running, NO_PULL, NO_PULL):
        cluster.send(AttemptNoted(cluster["j"].id, 1, reason))
    assert cluster.reason("j") == NO_PULL
    for attempt, reason in (1, running), (1, running), (7, EVICTED):
        cluster.send(AttemptNoted(cluster["j"].id, attempt, reason))

    assert [step.reason for step in cluster.timeline("j") if step.kind == "noted"] == [NO_PULL, running]


def test_a_lost_node_says_why():
    cluster = Cluster(running=[job("j")]).send(NodeLost("a", "Its kubelet stopped posting."))

    assert "a. Its kubelet stopped posting. Work there" in cluster.reason("j").message


def test_a_node_that_is_gone_leaves_with_its_last_job():
    cluster = Cluster(node("a"), node("b", cpu=1), running=[job("j", cpu=4)]).submit(job("holder", cpu=4))
    cluster.send(DrainNode("a", "ada", 3600)).send(NodeGone("a"))
    assert (list(cluster.state.nodes), cluster.state.drains) == (["a", "b"], {})

    ends(cluster, "j", problem="its node is gone")

    assert (list(cluster.state.nodes), cluster.state.capacity.cpu) == (["b"], 1000)
    assert cluster.restart().reason("holder").code == "too_large"


def test_other_peoples_work_takes_room_but_not_capacity():
    cluster = Cluster(node(others=Amount(3000, GIB))).submit(job("wide", cpu=2), job("small"))

    assert (cluster.running, cluster.state.capacity.cpu) == (["small"], 4000)
    assert "Other people's work, outside Dibs, has 3 CPUs and 1Gi of memory" in cluster.reason("wide").message
    assert "other people's work" in cluster.why("wide").forecast.message
    assert cluster.send(NodeSeen(node())).running == ["wide", "small"]


def test_a_closed_node_keeps_its_jobs_and_takes_no_more():
    cluster = Cluster(running=[job("old")]).send(NodeSeen(node(closed="It is cordoned."))).submit(job("new"))

    assert cluster.running == ["old"]
    assert cluster.reason("new").code == "node_closed"
    assert cluster.reason("new").message.endswith("It is cordoned.")
    assert cluster.send(NodeSeen(node())).running == ["old", "new"]


def test_a_node_has_no_more_jobs_than_its_engine_allows():
    cluster = Cluster(node(most_jobs=2)).submit(job("j", array="0-2", preempt="requeue", priority="low"))

    assert "Its cluster lets a have 2 jobs of ours just now, and it has 2." in cluster.reason("j_2").message
    assert cluster.submit(job("high", priority="high")).running == ["j_0", "high"]


def test_a_dedicated_job_has_a_node_with_a_cap_to_itself():
    profiles = {"all": {"dedicated": True, "resources": {"cpu": 1, "memory": "1Gi"}}}
    cluster = Cluster(node(most_jobs=5), profiles=profiles).submit(job("alone", profile="all"), job("other"))

    assert cluster.send(NodeSeen(node(most_jobs=9))).running == ["alone"]


UNSUPPORTED = {
    Feature.FREEZE: ({"preempt": "freeze"}, "Kubernetes cannot freeze a job. Use --preempt requeue."),
    Feature.GPU_SHARE: ({"gpu": 0.5}, "Kubernetes cannot share a GPU between jobs. Ask for a whole one with --gpu 1."),
    Feature.MEMORY_LIMIT: ({"memory_limit": "2Gi"}, "Kubernetes cannot let a job use more memory than is reserved."),
    Feature.IMAGE: ({"image": "python:3"}, "Kubernetes runs processes, and cannot run python:3. Leave out --image."),
    Feature.NO_IMAGE: ({}, "Kubernetes cannot run a job that has no image. Name one with --image."),
}


@pytest.mark.parametrize("feature", UNSUPPORTED)
def test_a_job_goes_where_it_can_be_run_or_is_refused_by_name(feature):
    asked, message = UNSUPPORTED[feature]
    cluster = Cluster(lacking(feature, cpu=1), lacking(name="able")).submit(job("j", **asked))
    assert cluster["j"].live.node == "able"

    cluster.ask(Cancel, "j").send(NodeGone("able"))
    for attempt in (lambda: cluster.submit(job("k", **asked)), lambda: cluster.ask(Retry, "j")):
        with pytest.raises(Refusal) as refusal:
            attempt()
        assert (refusal.value.reason.code, str(refusal.value)[: len(message)]) == ("unsupported", message)


RECIPES = {
    Feature.SOCKET: {"listen": "socket"},
    Feature.SIDECARS: {"sidecars": {"log": {"command": ["tail"]}}},
    Feature.HEALTH_COMMAND: {"health_command": ["true"]},
}


@pytest.mark.parametrize("feature", RECIPES)
def test_a_service_is_refused_by_name(feature):
    state = Cluster(lacking(feature, Feature.FREEZE, backend=BackendName.NOMAD)).state

    assert revision_of(state, state.person("ada"), "s", {"preempt": "freeze"}, 1)[0].terms.preempt == "requeue"
    with pytest.raises(Refusal, match=r"^Nomad cannot") as refusal:
        revision_of(state, state.person("ada"), "s", RECIPES[feature], 1)
    assert refusal.value.reason.details["features"] == [feature]


def test_a_running_job_cannot_be_given_what_its_node_lacks():
    cluster = Cluster(lacking(Feature.FREEZE, cpu=1), lacking(name="able"), running=[job("j")])

    with pytest.raises(Refusal, match="Kubernetes cannot freeze a job, so job 1 cannot be suspended"):
        cluster.ask(Suspend, "j")
    with pytest.raises(Refusal, match=r"Kubernetes cannot freeze a job. Use"):
        cluster.update("j", preempt="freeze")
    assert cluster.update("j", preempt="requeue")["j"].terms.preempt == "requeue"


def test_an_apps_image_is_needed_only_on_a_site_that_runs_images():
    local, apps = lacking(Feature.IMAGE, name="local", cpu=1), {"x": {"image": "solver:2"}}

    assert Cluster(local, apps=apps).submit(job("j", app="x")).running == ["j"]
    assert Cluster(local, lacking(), apps=apps).submit(job("j", app="x"))["j"].live.node == "k"


def test_defaults_that_cannot_be_had_give_way_to_plainer_ones():
    rules = [{"preempt": ["freeze"], "default": {"gpu": 0.5, "memory_limit": "2Gi"}}]
    cluster = Cluster(lacking(Feature.FREEZE, Feature.GPU_SHARE, Feature.MEMORY_LIMIT), rules=rules)
    terms = cluster.submit(job("j")).ask(Cancel, "j").ask(Retry, "j")["j"].terms

    assert (terms.preempt, terms.request.gpu, terms.memory_limit) == ("requeue", 1000, None)
    assert len(cuts_in(offer_for(cluster.state, cluster.state.person("user"), {}, NO_CHOICE), terms, {})) == 2
