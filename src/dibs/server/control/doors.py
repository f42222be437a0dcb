"""How work reaches the site: a replica to take leases, and housekeeping to run `dibs`."""

import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from dibs.backends.contract import Work
from dibs.backends.environment import DEFAULT_PATH
from dibs.core.resources import BackendName
from dibs.home import Home

FOR_REPLICAS = "/api/v1/replica"


@dataclass(slots=True)
class Doors:
    home: Home
    url: str  # Of this server, as others see it.
    site_url: str | None  # One address for all of the servers.
    other_urls: Sequence[str] = ()

    @property
    def are_closed_to_clusters(self) -> bool:
        return is_loopback(urlsplit(self.site_url or self.url).hostname or "")

    def shown_to(self, work: Work, backend: BackendName) -> Work:
        if work.is_housekeeping:
            path = work.program.environment.get("PATH", DEFAULT_PATH)
            told = {"DIBS_HOME": str(self.home.path), "PATH": f"{sysconfig.get_path('scripts')}:{path}"}
        elif not work.is_replica:
            return work
        elif backend is BackendName.LOCAL:
            told = {"DIBS_REPLICA_URL": self.url + FOR_REPLICAS, "DIBS_REPLICA_SOCKET": str(self.home.socket)}
        else:
            told = {"DIBS_REPLICA_URL": (self.site_url or self.url) + FOR_REPLICAS}
            if self.other_urls and not self.site_url:
                told["DIBS_REPLICA_OTHER_URLS"] = ",".join(url + FOR_REPLICAS for url in self.other_urls)
        return work._replace(program=work.program._replace(environment={**work.program.environment, **told}))


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
