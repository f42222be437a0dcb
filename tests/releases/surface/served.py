"""What a running server says of its routes and metrics."""

import re

from prometheus_client.parser import text_string_to_metric_families

from dibs.client.unpublished import look_up
from dibs.server.api.routing import INTERNAL, PREFIX
from tests.monitoring.scraping import scrape
from tests.releases.surface.schemas import facts_in, resolved, types_of


def routes(site):
    document = look_up(site.client, "/openapi.json")
    operations = {
        f"{method.upper()} {re.sub(r'{[^}]+}', '{}', path)}": operation
        for path, methods in sorted(document["paths"].items())
        for method, operation in sorted(methods.items())
        if not path.startswith(PREFIX + INTERNAL)
    }
    for route, operation in operations.items():
        yield f"route {route}", _request(operation, document)
    for route, operation in operations.items():
        yield f"reply {route}", (fact for each in _successes(operation).values() for fact in _reply(each, document))
    failure = next(iter(operations.values()))["responses"]["422"]
    yield "reply to what is refused", _reply(resolved(failure, document), document)


def _successes(operation):
    return {status: response for status, response in operation["responses"].items() if status < "3"}


def _request(operation, document):
    for parameter in (resolved(each, document) for each in operation.get("parameters", ())):
        if parameter["in"] != "path":
            name = f"?{parameter['name']}" if parameter["in"] == "query" else f"header:{parameter['name'].lower()}"
            yield from [name, f"{name}!"] if parameter.get("required") else [name]
            yield from facts_in(parameter["schema"], document, name)
    body = operation.get("requestBody", {})
    if body.get("required"):
        yield "body!"
    for content in body.get("content", {}).values():
        yield from facts_in(content["schema"], document, "body")
    for status, response in _successes(operation).items():
        yield status
        for kind, content in response.get("content", {}).items():
            yield f"{status}:{types_of(content['schema'], document) if kind == 'application/json' else kind}"


def _reply(response, document):
    """Of a list, the facts are those of each item."""
    yield from (f"header:{name.lower()}" for name in response.get("headers", ()))
    for content in response.get("content", {}).values():
        yield from facts_in(content.get("schema", {}), document, is_reply=True)


def metrics(site):
    site.client.apply_policy("groups: {lab: {quota: {cpu: 1}}}")  # Labels show only in a metric that has samples.
    text = scrape(site.client.server()["url"], site.client.create_token().token)
    for family in text_string_to_metric_families(text):
        labels = {f"label:{label}" for sample in family.samples for label in sample.labels}
        yield f"metric {family.name}", [family.type, *labels]
