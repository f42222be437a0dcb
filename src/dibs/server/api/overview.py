"""Routes that show the whole site at a glance."""

from dibs.server.api.routing import router_for

router = router_for("site")
