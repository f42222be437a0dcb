"""The pages on PostgreSQL, at a server that follows."""

from tests.clusters.sites.servers import Servers
from tests.web.browser import Visitor
from tests.web.everything import furnish


def test_a_follower_serves_every_page_and_its_session_outlasts_the_leader(postgresql, tmp_path):
    with Servers(tmp_path, postgresql.new_database(), "--cpu", "2", "--memory", "4Gi") as servers:
        pages, visitor = furnish(servers.a), Visitor.of(servers.b)
        assert servers.b.url.endswith(visitor.host)
        assert {page: status for page in pages if (status := visitor.get(page).status) != 200} == {}

        events = visitor.events("/jobs")
        next(events)
        job = servers.a.submit(["sleep", "600"], name="latecomer", cpu=0.1)
        next(page for _, page in events if "latecomer" in page)
        events.close()

        servers.a.dibs("server", "stop")
        servers.b.sees(servers.b)
        visitor.post(f"/jobs/{job}/cancel")
        servers.b.reaches(job, "cancelled")
