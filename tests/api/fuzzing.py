"""schemathesis against every route of a server that runs nothing. For a long run:

    python -m tests.api.fuzzing [--examples 300] [--seed 1] [--only PATTERN]

Generated values alone would seldom get past the door, since the document knows a size or an id only as text. So most
requests name things that exist, and lay a few generated or awkward values over a body that is good.
"""

import argparse
import json
import re
import sys
import warnings
from collections import Counter

import hypothesis
import requests
import schemathesis
from hypothesis import strategies
from schemathesis import GenerationMode
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from tests.api.inert import open_inert_site
from tests.api.scene import PREFIX, Scene


def has_only_finite_numbers(_context, answer, _case):
    """Python reads and writes NaN and Infinity, which are not JSON."""
    if answer.content and answer.headers.get("content-type") == ["application/json"]:
        json.loads(answer.content, parse_constant=_refuse)


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


CHECKS = [
    has_only_finite_numbers,
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
LEFT_OUT = {"POST /server/stop"}
CHANCE_TO_RESTORE = 0.03  # It takes twenty requests, and what has been cancelled or stopped is worth trying too.
AWKWARD = [
    *(0, 1, -1, 2, 0.5, 1000, 2**31, 2**63, 10**30, 1e308, 1e-9, True, [], {}, [""], ["1"], ["user:bo"]),
    *("", " ", "0", "1", "2", "1_0", "1_99999999999999999999", "9" * 30, "0s", "1s", "1h", "9" * 20 + "d", "1:30:00"),
    *("1Gi", "999999T", "500m", "nan", "inf", "none", "any", "0-3%2", "1:failed", "high", "freeze", "requeue"),
    *("solver", "solver@2", "small", "default", "bo", "group:imaging", "0001-01-01", "9999-12-31", "USR1", "socket"),
    *("é", "\0", "\udcff", "\ud800", "a\nb", "%", "_", "\\", "'", "a/b", "²", "x" * 300, "http://[", "{a: 1}", "- 1"),
]


class Fuzzer:
    def __init__(self, site):
        self._site, self._scene, self._session = site, Scene(site), requests.Session()
        self._session.trust_env = False
        self.statuses, self._is_stale = Counter(), False
        headers = self._scene.credentials("site administrator")
        self.document = self._session.get(f"{site.url}{PREFIX}/openapi.json", headers=headers).json()
        with warnings.catch_warnings(action="ignore"):
            found = (each.ok() for each in schemathesis.openapi.from_dict(self.document).get_all_operations())
            self.operations = {each.label.replace(PREFIX, ""): each for each in found}
        for route in LEFT_OUT:
            del self.operations[route]

    def try_good_request(self, route):
        """Returns its status. It gets a second try, in case earlier requests have spoilt what it names."""

        def send():
            return self._send(route, self._case(route, *self._scene.good_request(route), {}), "site administrator")

        if (status := send()) < 300:
            return status
        self._restore()
        return send()

    def _restore(self):
        self._scene.restore()
        self._is_stale = False

    def fuzz(self, route, examples, seed):
        operation = self.operations[route]

        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=examples,
            deadline=None,
            database=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(
            strategies.one_of(operation.as_strategy(mode) for mode in GenerationMode),
            strategies.randoms(use_true_random=True),
        )
        def send(case, dice):
            if self._is_stale and dice.random() < CHANCE_TO_RESTORE:
                self._restore()
            if dice.random() < 0.8:
                case = self._near_a_good_one(route, case, dice)
            self._send(route, case, dice.choice(["site administrator"] * 3 + ["other user"]))

        send()

    def _near_a_good_one(self, route, generated, dice):
        parameters, body = self._scene.good_request(route, dice)
        query = _few_of(generated.query, [each.name for each in generated.operation.query], dice)
        body = None if body is None else body | _few_of(generated.body, self._keys_of(generated), dice)
        return self._case(route, parameters, body, {name: _in_a_url(value) for name, value in query.items()})

    def _case(self, route, parameters, body, query):
        return self.operations[route].Case(
            path_parameters=parameters, query=query, **({} if body is None else {"body": body})
        )

    def _keys_of(self, case):
        body = self.document["paths"][case.path][case.method.lower()].get("requestBody")
        schema = body["content"]["application/json"]["schema"] if body else {}
        name = schema.get("anyOf", [schema])[0].get("$ref", "").rpartition("/")[2]
        return list(self.document["components"]["schemas"].get(name, {}).get("properties", ()))

    def _send(self, route, case, caller):
        case.query.update({name: brief for name, brief in _brief(route).items() if name in case.query})
        headers = self._scene.credentials("replica" if " /replica/" in route else caller)
        answer = case.call(base_url=self._site.url, session=self._session, headers=headers, timeout=60)
        self.statuses[answer.status_code] += 1
        self._is_stale |= case.method.upper() != "GET" and answer.status_code < 300
        case.validate_response(answer, checks=CHECKS)
        return answer.status_code


def _few_of(generated, keys, dice):
    generated = generated if isinstance(generated, dict) else {}
    chosen = dice.sample(keys, min(len(keys), dice.randint(0, 3)))
    return {key: generated[key] if key in generated and dice.random() < 0.5 else dice.choice(AWKWARD) for key in chosen}


def _in_a_url(value):
    return value.encode(errors="surrogatepass") if isinstance(value, str) else value


def _brief(route):
    """In place of values that would keep an answer open for minutes."""
    return {"hold": "false"} | ({"wait": "0.01"} if " /jobs/" in route else {"wait": "60"})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=300, help="For each route.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="A pattern for the method and path.")
    options, failed = parser.parse_args(), []
    with open_inert_site() as site:
        fuzzer = Fuzzer(site)
        for route in (route for route in fuzzer.operations if re.search(options.only, route)):
            print(route, file=sys.stderr, flush=True)
            try:
                fuzzer.try_good_request(route)
                fuzzer.fuzz(route, options.examples, options.seed)
            except FailureGroup as failures:
                failed.append(route)
                print(failures.message, flush=True)
        print(site.log, f"Answers by status: {dict(sorted(fuzzer.statuses.items()))}. Routes that failed: {failed}")
        sys.exit(bool(failed or site.log))


if __name__ == "__main__":
    main()
