"""Asking a server as Prometheus and probes do."""

from prometheus_client.parser import text_string_to_metric_families

from tests.site import visit


def scrape(url, token):
    response = visit(f"{url}/metrics", {"Authorization": f"Bearer {token}"})
    assert response.status == 200, response.text
    return response.text


def samples_in(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def values_in(text):
    """By a sample's name and then its labels' values, with spaces between."""
    return {" ".join([each.name, *each.labels.values()]): each.value for each in samples_in(text)}


def probes(url):
    return [visit(f"{url}/{route}").status for route in ("healthz", "readyz")]
