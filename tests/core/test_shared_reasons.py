"""The random storms also compare each shared reason with the one that the job would get alone."""

from dibs.core.explaining.shared_reasons import Reasons
from tests.core.cluster import Cluster, job


def test_jobs_that_differ_only_in_name_share_one_reason():
    cluster = Cluster(running=[job("busy", cpu=4, time_limit="1h")])
    cluster.submit(*(job(name, cpu=4) for name in ("holder", "a", "b")), job("small"))
    holder, a, b, small = map(Reasons(cluster.state).of, (cluster[name] for name in ("holder", "a", "b", "small")))

    assert a is b
    assert [holder, a, small] == [cluster.reason(name) for name in ("holder", "a", "small")]
    assert len({holder.message, a.message, small.message}) == 3


def test_an_overdue_job_does_not_share_the_reason_of_one_that_must_heed_a_hold():
    cluster = Cluster(running=[job("busy", cpu=4, time_limit="9h")], max_wait="1h")
    cluster.submit(job("oldest", cpu=4), job("old", cpu=4)).wait("30m")
    cluster.submit(job("urgent", cpu=4, priority="high"), job("new", cpu=4))
    cluster.state.advance(cluster.state.now + 31 * 60)  # As a listing does, before any pass.
    reasons = Reasons(cluster.state)

    assert cluster.reason("old") != cluster.reason("new")
    assert [reasons.of(cluster[name]) for name in ("old", "new")] == [cluster.reason("old"), cluster.reason("new")]
