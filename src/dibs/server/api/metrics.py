"""The route that Prometheus scrapes. It is where Prometheus looks by default, and so outside the API's prefix."""

from importlib.util import find_spec

from fastapi import Request, Response

from dibs.core.reasons import Refusal, missing_extra
from dibs.server.api.call import Call, asked_server

PATH = "/metrics"
TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


async def metrics(call: Call, request: Request) -> Response:
    if find_spec("prometheus_client") is None:
        raise Refusal("unsupported", missing_extra("Serving metrics", "prometheus"))

    from prometheus_client import generate_latest

    from dibs.server.metrics.families import Scrape

    is_of_the_leader = asked_server(request, "server")["name"] == call.writer.fleet.own.name
    return Response(generate_latest(Scrape(call.writer, is_of_the_leader=is_of_the_leader)), media_type=TEXT_FORMAT)
