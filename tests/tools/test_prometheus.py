"""What deploy/ has for Prometheus and Grafana, with the real promtool and Prometheus and a real server."""

import json
import re
import shutil
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from ruamel.yaml import YAML

from tests.monitoring.scraping import samples_in, scrape
from tests.site import POLICY, free_port, gated, until, visit

ROOT = Path(__file__).parents[2]
PROGRAMS, CONFIGS = ROOT / ".tools/prometheus/usr/bin", ROOT / "deploy/prometheus"
RULES = {rule["alert"]: rule for rule in YAML(typ="safe").load(CONFIGS / "rules.yml")["groups"][0]["rules"]}
PANELS = json.loads((ROOT / "deploy/grafana/dibs.json").read_text())["panels"]
TARGETS = [target for panel in PANELS for target in panel["targets"]]

# By the minute for an hour: series that should fire the alert, and series that come close.
STORIES = {
    "DibsNoLeader": ({"dibs_leader": "1x50 0x10"}, {"dibs_leader": "1x58 0 0"}),
    "DibsServerDown": ({"up": "1x50 0x10"}, {"up": "1x57 0 0 0"}),
    "DibsCannotSave": ({"dibs_failed_commits_total": "0x58 1 1"}, {"dibs_failed_commits_total": "0x30 7x30"}),
    "DibsNodesUnreachable": (
        {'dibs_nodes{state="unreachable"}': "0x40 2x20"},
        {'dibs_nodes{state="unreachable"}': "0x55 2x5", 'dibs_nodes{state="drained"}': "3x60"},
    ),
    "DibsLongWait": ({"dibs_oldest_wait_seconds": "172800+60x60"}, {"dibs_oldest_wait_seconds": "160000+60x60"}),
    "DibsControlNearlyFull": (
        {'dibs_control_held_slots{controller="a"}': "95x60", 'dibs_control_offered_slots{controller="a"}': "100x60"},
        {
            'dibs_control_held_slots{controller="a"}': "100x60",
            'dibs_control_offered_slots{controller="a"}': "100x60",
            'dibs_control_offered_slots{controller="b"}': "100x60",
        },
    ),
    "DibsSchedulerBusy": (
        {"dibs_pass_seconds_sum": "0+30x60", "dibs_commit_seconds_sum": "0+25x60"},
        {"dibs_pass_seconds_sum": "0+30x60", "dibs_commit_seconds_sum": "0+10x60"},
    ),
    "DibsWebhooksAbandoned": (
        {'dibs_webhook_tries_total{outcome="abandoned"}': "0x30 1x30"},
        {
            'dibs_webhook_tries_total{outcome="abandoned"}': "4x60",
            'dibs_webhook_tries_total{outcome="failed"}': "0+1x60",
        },
    ),
}


def promtool(*words, **options):
    result = subprocess.run([PROGRAMS / "promtool", *words], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def filled_in(expression):
    """As Grafana does."""
    return expression.replace("$job", "dibs").replace("$resource", "cpu").replace("$__rate_interval", "1m")


@pytest.fixture
def busy(site):
    """Its URL and a token."""
    group = {"members": [site.client.limits()["user"]], "quota": {"cpu": 2}}
    site.client.apply_policy(f"{POLICY}\ngroups: {json.dumps({'imaging': group})}")
    site.submit(gated("job"), array="0-3")
    return site.client.server()["url"], site.client.create_token()["token"]


@pytest.fixture
def config(busy, tmp_path):
    """The one that is shipped, with this server's address and token, and in more of a hurry."""
    folder, (url, token) = shutil.copytree(CONFIGS, tmp_path / "prometheus"), busy
    (folder / "dibs-token").write_text(f"{token}\n")
    config = folder / "prometheus.yml"
    config.write_text(config.read_text().replace("localhost:8642", urlsplit(url).netloc).replace("15s", "250ms"))
    return config


@pytest.fixture
def query(config):
    address = f"127.0.0.1:{free_port()}"

    def query(expression, **options):
        with suppress(ConnectionRefusedError):
            response = visit(f"http://{address}/api/v1/query?{urlencode({'query': expression, **options})}")
            assert response.status in (200, 503), response.text
            return response.status == 200 and json.loads(response.text)["data"]["result"]

    flags = f"--config.file={config}", f"--web.listen-address={address}", "--storage.tsdb.path=data"
    with subprocess.Popen([PROGRAMS / "prometheus", *flags], cwd=config.parent) as process:
        try:
            yield query
        finally:
            process.kill()


def test_promtool_accepts_the_metrics_the_rules_and_the_config(busy, config):
    promtool("check", "metrics", input=scrape(*busy))
    promtool("check", "rules", "--lint=all", "--lint-fatal", CONFIGS / "rules.yml")
    promtool("check", "config", config)


def test_each_alert_fires_and_is_quiet_when_it_should_be(tmp_path):
    def case(alert, series, fires):
        labelled = {f"{name.removesuffix('}')}{',' if '{' in name else '{'}": values for name, values in series.items()}
        inputs = [{"series": name + 'job="dibs",instance="a"}', "values": each} for name, each in labelled.items()]
        firing = f'count(ALERTS{{alertname="{alert}",alertstate="firing"}}) or vector(0)'
        check = {"expr": firing, "eval_time": "1h", "exp_samples": [{"labels": "{}", "value": int(fires)}]}
        return {"name": alert, "interval": "1m", "input_series": inputs, "promql_expr_test": [check]}

    assert STORIES.keys() == RULES.keys()
    cases = [case(alert, series, series is story[0]) for alert, story in STORIES.items() for series in story]
    (tmp_path / "cases.yml").write_text(json.dumps({"rule_files": [str(CONFIGS / "rules.yml")], "tests": cases}))
    promtool("test", "rules", tmp_path / "cases.yml")


def test_expressions_and_the_manual_name_only_what_is_served(busy):
    served, expressions = samples_in(scrape(*busy)), [each["expr"] for each in (*RULES.values(), *TARGETS)]
    for expression in map(filled_in, expressions):
        grouped_by = set(re.findall(r"\w+", " ".join(re.findall(r"\bby \((.*?)\)", expression))))
        for name, selector in re.findall(r"(dibs_\w+)(\{.*?\})?", expression):
            wanted = dict(re.findall(r'(\w+)="(.*?)"', selector)).items()
            labels = [each.labels | {"job": "dibs"} for each in served if each.name == name]
            assert any(each.items() >= wanted and each.keys() >= grouped_by for each in labels), expression
    manual = (ROOT / "docs/topics/monitoring.md").read_text()
    names = {re.sub(r"_(bucket|count|sum)$", "", each.name) for each in served}
    assert set(re.findall(r"`(dibs_\w+)`", manual)) == names
    assert set(re.findall(r"`(Dibs[A-Z]\w+)`", manual)) == RULES.keys()


def test_prometheus_scrapes_the_server_and_fills_every_panel(query):
    (scraped,) = until(lambda: query("timestamp(dibs_leader) and count_over_time(dibs_leader[1m]) > 1"), "two scrapes")
    query = partial(query, time=float(scraped["value"][1]) + 0.001)  # A later scrape that times out ends every series.
    for target in TARGETS:
        series, legend = query(filled_in(target["expr"])), re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))
        assert series, target
        assert all(each["metric"].keys() == set(legend) for each in series), target
    assert [alert for alert, rule in RULES.items() if query(rule["expr"])] == []
