"""The checks of nodes and jobs, on the real core."""

from dataclasses import replace

from dibs.core.events import NodeLost, NodeSeen
from dibs.server.doctor.site import about_jobs, about_nodes
from tests.core.cluster import Cluster, job, node


def told(findings):
    return [(each["level"], each["message"]) for each in findings]


def test_a_lost_node_and_its_unknown_job():
    cluster = Cluster(node("a"), running=[job("train")])
    assert told(about_jobs(cluster.state)) == []
    cluster.send(NodeLost("a"))
    [lost], [unknown] = about_nodes(cluster.state), about_jobs(cluster.state)
    assert (lost["level"], lost["fix"].endswith("dibs node forget a")) == ("problem", True)
    assert "is unknown. Dibs has lost contact with a." in unknown["message"]


def test_a_node_that_is_closed_or_offers_nothing():
    cluster = Cluster(node("a", closed="It is cordoned."))
    assert told(about_nodes(cluster.state)) == [("warning", "Nothing new can start on a. It is cordoned.")]
    cluster.send(NodeSeen(replace(node("a"), memory=0)))
    assert ("problem", "No node offers CPU and memory to jobs.") in told(about_nodes(cluster.state))


def test_jobs_that_no_longer_fit_any_node_are_counted_past_the_first_few():
    cluster = Cluster(node("a", cpu=32), running=[job("first", cpu=32)])
    cluster.submit(*(job(f"wide{cpu}", cpu=cpu) for cpu in range(4, 18)))
    assert told(about_jobs(cluster.state)) == []
    *listed, rest = told(about_jobs(cluster.send(NodeSeen(node("a", cpu=4))).state))
    assert all("can never start. No node can ever hold" in message for _, message in listed)
    assert (len(listed), rest) == (10, ("problem", "The same goes for 3 more."))
