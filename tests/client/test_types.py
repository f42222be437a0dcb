"""The client's types are declared apart from the server's, so that it imports no server code. These keep them equal."""

import inspect
import re
import subprocess
import sys
import typing
from pathlib import Path
from types import NoneType, SimpleNamespace, UnionType

import pytest

import dibs
from dibs import Client, DibsError
from dibs.client import records
from dibs.client.records.record import Record, fields_of

ROOT = Path(__file__).parents[2]
PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null", typing.Any: "anything"}


class Asked(Exception):
    pass


def route_of(method, paths):
    """Calls it, as far as its first request."""

    def request(verb, path, **_):
        raise Asked(verb.lower(), f"/api/v1{path}")

    client = Client("unix:/nowhere")
    client._connection = SimpleNamespace(request=request)
    needed = [each for each in inspect.signature(method).parameters.values() if each.default is each.empty]
    with pytest.raises(Asked) as asked:
        list(method(client, **{each.name: "X" for each in needed[1:] if each.kind is not each.VAR_KEYWORD}))
    verb, path = asked.value.args
    return {re.sub(r"\{\w+\}", "X", pattern): routes for pattern, routes in paths.items()}[path][verb]


def is_record(hint):
    return isinstance(hint, type) and issubclass(hint, Record)


def one_of(shapes):
    return sorted({repr(each) for shape in shapes for each in (shape if isinstance(shape, set) else [shape])})


def shape_of_hint(hint, reached):
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return set(arguments)
    if origin in (UnionType, typing.Union):
        return one_of(shape_of_hint(each, reached) for each in arguments)
    if origin in (list, dict):
        return origin.__name__, shape_of_hint(arguments[-1], reached)
    if is_record(hint):
        reached.update(hint.__mro__)
        return {name: shape_of_hint(each, reached) for name, each in sorted(fields_of(hint).items())}
    return PLAIN[hint]


def shape_of_schema(schema, named):
    if "$ref" in schema:
        return shape_of_schema(named[schema["$ref"].rpartition("/")[2]], named)
    if "enum" in schema:
        return set(schema["enum"])
    if "anyOf" in schema:
        return one_of(shape_of_schema(each, named) for each in schema["anyOf"])
    if "properties" in schema:
        return {name: shape_of_schema(each, named) for name, each in sorted(schema["properties"].items())}
    if schema.get("type") == "array":
        return "list", shape_of_schema(schema["items"], named)
    if schema.get("type") == "object":
        values = schema.get("additionalProperties")
        return "dict", shape_of_schema(values if isinstance(values, dict) else {}, named)
    return schema.get("type", "anything")


def all_records():
    modules = [records.jobs, *(getattr(records, name) for name in records.__all__)]
    return {each for module in modules for each in vars(module).values() if is_record(each)}


@pytest.fixture
def document(site):
    return site.client._object("GET", "/openapi.json")


def test_every_answer_has_the_fields_and_types_that_the_server_gives_it(document):
    reached = set()
    for name, method in inspect.getmembers(Client, inspect.isfunction):
        hint = None if name.startswith("_") else typing.get_type_hints(method)["return"]
        if not (kind := next(filter(is_record, [hint, *typing.get_args(hint)]), None)):
            continue
        (answer,) = (each for status, each in route_of(method, document["paths"])["responses"].items() if status < "3")
        schema = answer["content"]["application/json"]["schema"]
        schema = schema.get("anyOf", [schema])[0]  # The others are for a query that the client never makes.
        promised = shape_of_schema(schema.get("items", schema), document["components"]["schemas"])
        in_some_answers = {name for name, _ in inspect.getmembers(kind, lambda each: isinstance(each, property))}
        assert shape_of_hint(kind, reached) == {k: v for k, v in promised.items() if k not in in_some_answers}, name
    assert all_records() <= reached


@pytest.mark.parametrize(
    ("method", "schema"),
    [
        (Client.submit, "JobSpec"),
        (Client.update, "JobUpdate"),
    ],
)
def test_the_keywords_are_what_the_server_takes(document, method, schema):
    (options,) = typing.get_args(list(typing.get_type_hints(method).values())[-2])
    assert set(options.__annotations__) == set(document["components"]["schemas"][schema]["properties"]) - {"command"}


def test_every_field_can_be_read_as_an_attribute_and_every_column_is_a_field():
    for kind in all_records():
        assert not fields_of(kind).keys() & set(dir(dict)), kind
        assert {*kind._brief.split(), *kind._columns.split()} <= fields_of(kind).keys(), kind


def test_every_code_that_the_server_has_a_status_for_has_an_exception_that_suits_it():
    from dibs.server.api.replies import _STATUS_OF

    suits = {
        401: dibs.NotPermitted,
        403: dibs.NotPermitted,
        404: dibs.NotFound,
        409: dibs.Conflict,
        422: dibs.Invalid | dibs.TooLarge,
        500: DibsError,
        **dict.fromkeys((400, 405, 413, 414, 431), dibs.Invalid),
        **dict.fromkeys((429, 503), dibs.Unavailable),
    }
    (conflicts,) = re.findall(r"^\| 409 \|.*", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    statuses = _STATUS_OF | dict.fromkeys(re.findall(r"`(\w+)`", conflicts), 409)
    statuses["unknown_route"] = 400  # The request is at fault, and nothing is missing.
    assert [code for code, status in statuses.items() if not isinstance(DibsError(code, ""), suits[status])] == []


PROGRAM = """\
from datetime import timedelta
from typing import assert_type

import dibs

client = dibs.Client()
job = client.submit(["true"], time_limit=timedelta(hours=1))
job = client.wait(client.submit(["true"], after=[job, "3:ended"]), check=True)
assert_type(job, dibs.Job)
assert_type(job.resources.memory, int)
assert_type([node.free.cpu for node in client.nodes()], list[float])
assert_type(client.output(job), str)
with dibs.Executor(memory="1Gi") as executor:
    future = executor.with_options(gpu=1).submit(len, "text")
    assert_type(future.result(), int)
    assert_type(future.job_id, str)
    assert_type(next(executor.map(str.upper, "ab")), str)
    executor.submit(len, 3)  # wrong
job.stat  # wrong
job.reason.message  # wrong
job.state == "done"  # wrong
client.submit(["true"], memroy="1Gi")  # wrong
dibs.Clinet  # wrong
"""


def test_mypy_follows_a_users_program_and_finds_its_slips(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "program.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    faulted = set(map(int, re.findall(r"^program.py:(\d+): error", said, re.MULTILINE)))
    assert faulted == {n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}, said


def test_every_public_name_needs_only_the_standard_library():
    program = f"import sys; sys.path.append({str(ROOT / 'src')!r}); from dibs import *; print(Executor.__name__)"
    assert subprocess.check_output([sys.executable, "-IS", "-B", "-c", program], text=True) == "Executor\n"
